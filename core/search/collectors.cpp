#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "search/collector.hpp"
#include "support/threads.hpp"

namespace nearkin {
namespace {

using Items = std::span<Neighbour>;

constexpr size_t kItemsPerTask = size_t{1} << 14;

void enlarge(Neighbours& found) {
  Neighbour* const larger = take<Neighbour>(*found.task->arena, found.capacity *= 2);
  found.items = std::copy_n(found.items, found.size, larger) - found.size;
}

void write_items(Items items, double* distances, int64_t* rows) {
  for (const Neighbour& item : items) {
    *distances++ = item.distance;
    *rows++ = item.row;
  }
}

// Holds each query's neighbours, part by part, until all are known.
class Gathering : public Collector {
 public:
  explicit Gathering(const Request& request) : queries_(request.queries.rows) {}
  void prepare(size_t parts) override { pieces_.resize(queries_ * (parts_ = parts)); }

 protected:
  void keep(const Neighbours& found, Items items) {
    if (items.empty()) return;
    Neighbour* const copy = take<Neighbour>(*found.task->kept, items.size());
    pieces_[found.query * parts_ + found.task->part] = {copy, std::ranges::copy(items, copy).out};
  }

  std::span<const Items> pieces_of(size_t query) const {
    return {&pieces_[query * parts_], parts_};
  }

  // Calls use(query, its neighbours), sharing out work on `total` neighbours in all.
  void for_each(Team& team, size_t total, const std::function<void(size_t, Items)>& use) const {
    team.for_each(queries_, 1 + kItemsPerTask * queries_ / (total + 1), [&](size_t q, size_t end) {
      for (std::vector<Neighbour> all; q < end; ++q, all.clear()) {
        for (const Items piece : pieces_of(q)) {
          if (parts_ > 1) all.insert(all.end(), piece.begin(), piece.end());
        }
        use(q, parts_ > 1 ? all : pieces_[q]);
      }
    });
  }

  const size_t queries_;
  size_t parts_ = 1;
  std::vector<Items> pieces_;
};

// The nearest k: their distances and rows, a line for each query. Where fewer lie within a
// radius, the line ends in infinity and -1.
class Nearest : public Gathering {
 public:
  Nearest(const Request& request, Output& output)
      : Gathering(request),
        k_(request.k),
        distances_(output.doubles(queries_, k_)),
        rows_(output.integers(queries_, k_)) {}

  void prepare(size_t parts) override {
    if (parts > 1) Gathering::prepare(parts);
  }

  void make_room(Neighbours& found) override {
    std::nth_element(found.items, found.items + k_ - 1, found.items + found.size,
                     [](const Neighbour& a, const Neighbour& b) { return ranks_before(a, b); });
    found.size = k_;
    found.worst = found.items[k_ - 1];
  }

  void expect(std::span<const size_t> queries) const override {
    for (const size_t query : queries) {
      for (const size_t at : {query * k_, (query + 1) * k_ - 1}) {
        __builtin_prefetch(distances_ + at, 1);
        __builtin_prefetch(rows_ + at, 1);
      }
    }
  }

  void deliver_lines(const NearestLines& given) override {
    const NearestLines lines = given;
    const size_t k = k_;
    for (unsigned whole = lines.whole; whole; whole &= whole - 1) {
      const auto line = static_cast<size_t>(std::countr_zero(whole));
      double* const distances = distances_ + lines.queries[line] * k;
      int64_t* const rows = rows_ + lines.queries[line] * k;
      for (size_t s = 0, at = line; s < k; ++s, at += lines.count) {
        distances[s] = lines.distances[at];
        rows[s] = lines.rows[at];
      }
    }
  }

  void deliver(Neighbours& found) override {
    const Items items = {found.items, found.size};
    parts_ > 1 ? keep(found, items) : write(found.query, items);
  }

  void finish(Team& team, int64_t) override {
    if (parts_ == 1) return;
    for_each(team, pieces_.size() * k_, [&](size_t query, Items items) {
      sort_by_rank(items.data(), items.size());
      write(query, items.first(std::min(items.size(), k_)));
    });
  }

 private:
  void write(size_t q, Items items) {
    write_items(items, distances_ + q * k_, rows_ + q * k_);
    for (size_t at = q * k_ + items.size(); at < (q + 1) * k_; ++at) {
      distances_[at] = kInfinity;
      rows_[at] = -1;
    }
  }

  const size_t k_;
  double* const distances_;
  int64_t* const rows_;
};

// All within the radii: their distances and rows end to end, and where each query's begin.
template <auto kSort>
class Within : public Gathering {
 public:
  Within(const Request& request, Output& output) : Gathering(request), output_(output) {}

  void make_room(Neighbours& found) override { enlarge(found); }

  // They are sorted while they are in the cache, unless more are to come.
  void deliver(Neighbours& found) override {
    if (parts_ == 1) kSort(found.items, found.size);
    keep(found, {found.items, found.size});
  }

  void finish(Team& team, int64_t bytes_left) override {
    size_t total = 0;
    for (const Items piece : pieces_) total += piece.size();
    if (static_cast<int64_t>(total * sizeof(Neighbour)) > bytes_left) throw std::bad_alloc();
    double* const distances = output_.doubles(total);
    int64_t *const rows = output_.integers(total), *const offsets = output_.integers(queries_ + 1);
    offsets[0] = 0;
    for (size_t q = 0; q < queries_; ++q) {
      offsets[q + 1] = offsets[q];
      for (const Items piece : pieces_of(q)) offsets[q + 1] += std::ssize(piece);
    }
    for_each(team, total, [&](size_t query, Items items) {
      if (parts_ > 1) kSort(items.data(), items.size());
      write_items(items, distances + offsets[query], rows + offsets[query]);
    });
  }

 private:
  Output& output_;
};

// The rows within the radii, ascending and without their distances. Either where each query's begin
// and the rows end to end; or, as pairs, each query's own row beside every later one.
class Members : public Collector {
 public:
  Members(const Request& request, Output& output, bool pairs)
      : output_(output),
        queries_(request.queries.rows),
        own_(pairs ? request.filter.own : nullptr) {
    require(!pairs || own_, "pairs need each query's own row");
  }

  Needs needs() const override { return {.distances = false, .earlier_rows = !own_}; }
  void prepare(size_t parts) override { pieces_.resize(queries_ * (parts_ = parts)); }
  void make_room(Neighbours& found) override { enlarge(found); }
  void expect(std::span<const size_t> queries) const override {
    for (const size_t query : queries) __builtin_prefetch(&pieces_[query * parts_], 1);
  }

  void deliver(Neighbours& found) override {
    const auto is_no_later = [&](Neighbour item) { return item.row <= own_[found.query]; };
    Neighbour* const end = found.items + found.size;
    const Items items = {found.items, own_ ? std::remove_if(found.items, end, is_no_later) : end};
    if (items.empty()) return;
    RowId* const rows = take<RowId>(*found.task->kept, items.size());
    write_rows_in_order(items.data(), items.size(), rows);
    pieces_[found.query * parts_ + found.task->part] = {rows, items.size()};
  }

  void finish(Team& team, int64_t bytes_left) override {
    std::vector<int64_t> own_offsets(own_ ? queries_ + 1 : 0);
    int64_t* const offsets = own_ ? own_offsets.data() : output_.integers(queries_ + 1);
    size_t total = offsets[0] = 0;
    for (size_t q = 0; q < queries_; ++q) {
      for (size_t part = 0; part < parts_; ++part) total += pieces_[q * parts_ + part].size();
      offsets[q + 1] = static_cast<int64_t>(total);
    }
    const size_t width = own_ ? 2 : 1;
    if (static_cast<int64_t>(total * width * sizeof(int64_t)) > bytes_left) throw std::bad_alloc();
    int64_t* const values = output_.integers(total, own_ ? 2 : 0);
    team.for_each(queries_, 1 + kItemsPerTask * 8 * queries_ / (total + queries_ + 1),
                  [&](size_t q, size_t end) {
                    for (; q < end; ++q) write(q, values + offsets[q] * width);
                  });
  }

 private:
  void write(size_t query, int64_t* next) const {
    constexpr size_t kAhead = 12;
    if (query + kAhead < queries_) __builtin_prefetch(pieces_[(query + kAhead) * parts_].data());
    int64_t* const first = next;
    for (size_t part = 0; part < parts_; ++part) {
      for (const RowId row : pieces_[query * parts_ + part]) {
        if (own_) *next++ = own_[query];
        *next++ = row;
      }
    }
    // Folded copies come with their first, and so may belong after the rows of a later part.
    if (parts_ == 1) return;
    if (!own_) return std::sort(first, next);
    using Pair = std::array<int64_t, 2>;
    std::sort(reinterpret_cast<Pair*>(first), reinterpret_cast<Pair*>(next));
  }

  Output& output_;
  const size_t queries_;
  const int64_t* const own_;
  size_t parts_ = 1;
  std::vector<std::span<const RowId>> pieces_;
};

}  // namespace

std::unique_ptr<Collector> make_collector(std::string_view name, const Request& request,
                                          const Parameters& parameters, Output& output) {
  require(name == "nearest" ? request.k > 0 : request.k == 0 && request.radii,
          "the nearest need k, and the others radii");
  if (name == "nearest") return std::make_unique<Nearest>(request, output);
  if (name == "within") return std::make_unique<Within<sort_by_rank>>(request, output);
  if (name == "within_by_row") return std::make_unique<Within<sort_by_row>>(request, output);
  if (name == "members") return std::make_unique<Members>(request, output, false);
  if (name == "pairs") return std::make_unique<Members>(request, output, true);
  return make_summing_collector(name, request, parameters, output);
}

}  // namespace nearkin
