#pragma once

#include <boost/intrusive/list.hpp>
#include <memory>

namespace weft {

// Base of an element of List<T, Tag>. The element leaves its list when it is destroyed.
template <class Tag = void>
using Listed = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <class T, class Tag = void>
using List = boost::intrusive::list<T, boost::intrusive::base_hook<Listed<Tag>>,
                                    boost::intrusive::constant_time_size<false>>;

// A list that owns its elements, which come and go as a `Pointer`.
template <class T, class Pointer = std::unique_ptr<T>>
class OwningList {
 public:
  OwningList() = default;
  OwningList(const OwningList&) = delete;
  OwningList& operator=(const OwningList&) = delete;
  ~OwningList() { clear(); }

  T& push_back(Pointer element) {
    T& added = *element.release();
    list_.push_back(added);
    return added;
  }
  // `element` may be in any list of this type.
  static Pointer take(T& element) {
    element.Listed<>::unlink();
    return Pointer(&element);
  }
  Pointer pop_front() { return take(list_.front()); }
  void clear() {
    while (!empty()) pop_front();
  }

  [[nodiscard]] bool empty() const { return list_.begin() == list_.end(); }
  T& front() { return list_.front(); }
  T& back() { return list_.back(); }
  auto begin() { return list_.begin(); }
  auto end() { return list_.end(); }
  [[nodiscard]] auto begin() const { return list_.begin(); }
  [[nodiscard]] auto end() const { return list_.end(); }

 private:
  List<T> list_;
};

}  // namespace weft
