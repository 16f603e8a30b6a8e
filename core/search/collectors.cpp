#include <algorithm>
#include <span>
#include <vector>

#include "search/collector.hpp"
#include "support/threads.hpp"

namespace nearkin {
namespace {

using Items = std::span<Neighbour>;

void write_items(Items items, double* distances, int64_t* rows) {
  for (const Neighbour& item : items) {
    *distances++ = item.distance;
    *rows++ = item.row;
  }
}

Items without_excluded(Neighbours& found) {
  const int64_t* const excluded = found.task->excluded;
  if (!excluded) return {found.items, found.size};
  const auto is_it = [row = excluded[found.query]](Neighbour item) { return item.row == row; };
  return {found.items, std::remove_if(found.items, found.items + found.size, is_it)};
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
    constexpr size_t kItemsPerTask = size_t{1} << 14;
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

  void expect(size_t query) const override {
    for (const size_t at : {query * k_, (query + 1) * k_ - 1}) {
      __builtin_prefetch(distances_ + at, 1);
      __builtin_prefetch(rows_ + at, 1);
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

  void make_room(Neighbours& found) override {
    Neighbour* const larger = take<Neighbour>(*found.task->arena, found.capacity *= 2);
    found.items = std::copy_n(found.items, found.size, larger) - found.size;
  }

  void deliver(Neighbours& found) override { keep(found, without_excluded(found)); }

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
      kSort(items.data(), items.size());
      write_items(items, distances + offsets[query], rows + offsets[query]);
    });
  }

 private:
  Output& output_;
};

// How many are within the radii.
class Count : public Collector {
 public:
  Count(const Request& request, Output& output) : counts_(output.integers(request.queries.rows)) {
    std::fill_n(counts_, request.queries.rows, 0);
  }

  void make_room(Neighbours& found) override { deliver(found); }

  void deliver(Neighbours& found) override {
    __atomic_fetch_add(counts_ + found.query, without_excluded(found).size(), __ATOMIC_RELAXED);
    found.size = 0;
  }

 private:
  int64_t* const counts_;
};

}  // namespace

std::unique_ptr<Collector> make_collector(std::string_view name, const Request& request,
                                          Output& output) {
  require(name == "nearest" ? request.k > 0 && !request.excluded : request.k == 0 && request.radii,
          "the nearest need k, and the others radii");
  if (name == "nearest") return std::make_unique<Nearest>(request, output);
  if (name == "within") return std::make_unique<Within<sort_by_rank>>(request, output);
  if (name == "within_by_row") return std::make_unique<Within<sort_by_row>>(request, output);
  if (name == "count") return std::make_unique<Count>(request, output);
  refuse("unknown collector");
}

}  // namespace nearkin
