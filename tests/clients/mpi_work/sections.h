// The sections of mpi_work. Every rank runs each at the same time.
#pragma once

void test_p2p(void);
void test_self(void);
void test_order(void);
void test_ssend(void);
void test_probe(void);
void test_matched(void);
void test_cancel(void);
void test_truncation(void);
void test_datatypes(void);
void test_unexpected(void);
void test_preposted(void);
void test_comms(void);
void test_collectives(void);
void test_rma_fence(void);
void test_rma_lock(void);
void test_rma_flavors(void);
void test_jacobi(void);
void test_send_and_leave(void);
void test_threads(void);
