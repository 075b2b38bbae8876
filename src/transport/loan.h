#pragma once

#include "base/list.h"

namespace weft {

// Stands for payloads that links refer to instead of copying them (Link::lend). A link lets go of each
// when the peer has it, which is before any answer to that frame is delivered.
class Loan {
 public:
  class Borrower : public Listed<Loan> {
   public:
    // Must stop referring to the lender's memory.
    virtual void give_back() noexcept = 0;

   protected:
    ~Borrower() = default;
  };

  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { recall(); }

  void add(Borrower& borrower) { borrowers_.push_back(borrower); }
  // Afterwards the payloads may change or vanish. The links copy those that they still need.
  void recall() noexcept {
    for (; !borrowers_.empty(); borrowers_.pop_front()) borrowers_.front().give_back();
  }

 private:
  List<Borrower, Loan> borrowers_;
};

}  // namespace weft
