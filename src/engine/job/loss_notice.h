// The one line with which a parallel job tells its user that a rank was lost. An MPI library turns the error
// entry into "internal error", and nobody has set a log level beforehand.
//
// Every rank that waited for the lost one could print it, and so could every rank that loses those in turn.
// Three things keep them from it: a rank that knows of a notice tells its peers (wire::Kind::kLossKnown); the
// ranks of one host agree through a name that only one can hold; and ranks far from the lost one hold back
// for some milliseconds, to be told by a nearer one.
#pragma once

#include "base/failure.h"
#include "base/os/clock.h"
#include "engine/av/peer.h"

namespace weft::loss_notice {

// What this process tells its peers of itself. Empty unless a launcher has given it a rank.
std::optional<wire::Introduction> own_introduction();

// For how long the loss of `peer` should be kept from the program, so that another rank can speak first.
Clock::duration head_start_of_others(const Peer& peer) noexcept;
// Prints the line, unless this job is known to have one. Returns whether peers have yet to be told.
bool give(const Peer& peer, const Failure& cause) noexcept;
void on_given_elsewhere() noexcept;

}  // namespace weft::loss_notice
