// A collector turns the neighbours that engines find into a call's result. Each kind of query is
// one collector, and serves every metric: those that list neighbours are in collectors.cpp, and
// those that add them up in totals.cpp.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "search/request.hpp"

namespace nearkin {

// Makes the arrays that the call returns, in order and uninitialised. No columns means one axis.
class Output {
 public:
  virtual double* doubles(size_t rows, size_t columns = 0) = 0;
  virtual int64_t* integers(size_t rows, size_t columns = 0) = 0;
};

// What a collector is told besides its name. Each says what it makes of these.
struct Parameters {
  std::span<const double> values;
  const double* per_query;
  std::span<const double> weights;  // of the rows; empty for 1
};

// Between `prepare` and `finish`, several threads call it at once.
class Collector {
 public:
  virtual ~Collector() = default;

  virtual Needs needs() const { return {}; }

  // Each query will be delivered once for each part of the rows.
  virtual void prepare(size_t /*parts*/) {}

  // Frees a place in a full buffer, and may tighten its bound.
  virtual void make_room(Neighbours& found) = 0;

  // Says that some queries will be delivered soon.
  virtual void expect(std::span<const size_t> /*queries*/) const {}

  // Takes what is left in a finished buffer. With a k, that is sorted and no longer than k.
  virtual void deliver(Neighbours& found) = 0;

  // The same for several at once, if there is a k and the rows are one part.
  virtual void deliver_lines(const NearestLines&) {}

  // Takes a total for each of the bins that it asked for, in place of a query's neighbours.
  virtual void add_totals(size_t /*query*/, const Total*) {}

  virtual void finish(Team&, int64_t /*bytes_left*/) {}
};

std::unique_ptr<Collector> make_collector(std::string_view name, const Request&, const Parameters&,
                                          Output&);

// The part of `make_collector` that is in totals.cpp.
std::unique_ptr<Collector> make_summing_collector(std::string_view name, const Request&,
                                                  const Parameters&, Output&);

}  // namespace nearkin
