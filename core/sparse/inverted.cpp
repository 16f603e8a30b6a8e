#include "sparse/inverted.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <queue>

namespace nearkin {
namespace {

constexpr size_t kBlockRows = 8192;  // their overlaps stay in the cache
constexpr size_t kGroupRows = 16;    // rejected together
constexpr size_t kMostWaiting = 1024;
constexpr size_t kRowsBetweenChecks = 4096;

// A canonical Minkowski sum has under 2^32 terms, none negative, so it is well within this factor.
constexpr double kOutward = 1 + 0x1p-20;
constexpr double kUnderflow = 0x1p-1000;
constexpr double kLargestMass = 0x1p1000;

// An overlap starts as this, and no sum but one of zeros ends as it.
constexpr double kUntouched = -0.0;

bool untouched(double overlap) { return overlap == 0 && std::signbit(overlap); }

bool all_beyond(const double* masses, const double* overlaps, double most) {
  using Two = double __attribute__((vector_size(16)));
  auto beyond = Two{} == Two{};
  for (size_t i = 0; i < kGroupRows; i += 2) {
    Two mass, overlap;
    std::memcpy(&mass, masses + i, sizeof mass);
    std::memcpy(&overlap, overlaps + i, sizeof overlap);
    beyond &= mass - 2 * overlap > most;
  }
  return beyond[0] & beyond[1];
}

}  // namespace

InvertedIndex::InvertedIndex(const SparseMatrix& rows, const Formula& formula, Team& team)
    : rows_(rows),
      metric_(make_metric(formula, rows.width)),
      longest_(longest_row(rows)),
      masses_(rows.rows + kGroupRows) {
  require(rows.rows < kNoRow && !metric_.weights && (metric_.p == 1 || metric_.p == 2),
          "too many rows, or no metric of sparse rows");
  const auto entries = static_cast<size_t>(rows.starts[rows.rows]);
  // Hashed features can have far more columns than there are values.
  if (rows.width > 4 * entries) {
    held_columns_.assign(rows.columns, rows.columns + entries);
    held_columns_.push_back(INT32_MAX);
    std::ranges::sort(held_columns_);
    held_columns_.erase(std::ranges::unique(held_columns_).begin(), held_columns_.end());
  }
  list_starts_.resize((held_columns_.empty() ? rows.width : held_columns_.size()) + 1);
  for (size_t at = 0; at < entries; ++at) ++list_starts_[list_of(rows.columns[at]) + 1];
  std::partial_sum(list_starts_.begin(), list_starts_.end(), list_starts_.begin());

  listed_rows_.resize(entries);
  listed_values_.resize(entries);
  std::vector<size_t> next = list_starts_;
  std::vector<double> storage(longest_);
  for (size_t row = 0; row < rows.rows; ++row) {
    const SparsePoint point = read_point(metric_, rows, row, storage.data());
    masses_[row] = mass(point);
    least_mass_ = std::min(least_mass_, std::isnan(masses_[row]) ? -HUGE_VAL : masses_[row]);
    const double scale = unit(point);
    for (size_t i = 0; i < point.size; ++i) {
      const size_t at = next[list_of(point.columns[i])]++;
      listed_rows_[at] = static_cast<RowId>(row);
      listed_values_[at] = point.values[i] * scale;
    }
    if (row % kRowsBetweenChecks == 0) team.check_in();
  }
}

// A column that no row holds gets the last list, which is empty.
size_t InvertedIndex::list_of(int32_t column) const {
  if (held_columns_.empty()) return static_cast<size_t>(column);
  const auto found = std::ranges::lower_bound(held_columns_, column);
  return *found == column ? static_cast<size_t>(found - held_columns_.begin())
                          : held_columns_.size() - 1;
}

// A point of n values adds under 4 (n + 8) roundings of its mass to the error, and the mass is
// shrunk by twice that. Where the sums could overflow it is NaN, which no comparison rejects.
double InvertedIndex::mass(const SparsePoint& point) const {
  const double shrink = 1 - static_cast<double>(point.size + 8) * 8 * kDoubleRounding;
  if (metric_.form == Form::cosine) return shrink;
  double sum = 0;
  for (size_t i = 0; i < point.size; ++i) {
    const double value = point.values[i];
    sum += metric_.form == Form::manhattan ? std::abs(value) : value * value;
  }
  return sum < kLargestMass ? sum * shrink : std::numeric_limits<double>::quiet_NaN();
}

double InvertedIndex::unit(const SparsePoint& point) const {
  return point.square > 0 ? 1 / std::sqrt(point.square) : 1;
}

double InvertedIndex::limit(double distance) const {
  const double factor = metric_.form == Form::euclidean ? distance
                        : metric_.form == Form::cosine  ? 2
                                                        : 1;
  return distance * factor * kOutward + kUnderflow;
}

size_t InvertedIndex::open_lists(const SparsePoint& query, size_t first_row,
                                 Cursor* cursors) const {
  const double scale = unit(query);
  const RowId* const listed = listed_rows_.data();
  size_t count = 0;
  for (size_t i = 0; i < query.size; ++i) {
    const size_t list = list_of(query.columns[i]), end = list_starts_[list + 1];
    const RowId* next = listed + list_starts_[list];
    if (first_row > 0) next = std::lower_bound(next, listed + end, first_row);
    cursors[count] = {query.values[i] * scale, static_cast<size_t>(next - listed), end};
    count += next < listed + end;
  }
  return count;
}

void InvertedIndex::add_overlaps(Cursor& cursor, size_t begin, size_t end,
                                 double* __restrict overlaps) const {
  const RowId* const rows = listed_rows_.data();
  const double* const values = listed_values_.data();
  const double q = cursor.value;
  const auto add = [&](auto overlap) {
    size_t at = cursor.next;
    for (; at + 4 <= cursor.end && rows[at + 3] < end; at += 4) {
      for (size_t i = at; i < at + 4; ++i) overlaps[rows[i] - begin] += overlap(values[i]);
    }
    for (; at < cursor.end && rows[at] < end; ++at) {
      overlaps[rows[at] - begin] += overlap(values[at]);
    }
    cursor.next = at;
  };
  if (metric_.form != Form::manhattan) return add([&](double x) { return x * q; });
  const double sign = std::copysign(1.0, q), size = std::abs(q);
  add([&](double x) { return std::min(std::max(x * sign, 0.0), size); });
}

// One query's candidates. They wait to be verified, since most are soon overtaken.
class InvertedIndex::Shortlist {
 public:
  Shortlist(const InvertedIndex& index, const SparsePoint& query, Neighbours& found,
            double* storage, Work& work)
      : index_(index),
        query_(query),
        found_(found),
        k_(found.task->k),
        storage_(storage),
        work_(work),
        query_mass_(index.mass(query)),
        error_(static_cast<double>(index.longest_ + query.size + 16) * 32 * kDoubleRounding),
        most_(index.limit(found.worst.distance) - query_mass_) {}

  // A row is too far if its mass less twice its overlap is above this.
  double most() const { return most_; }

  void add(size_t row, double overlap) {
    const double mass = index_.masses_[row], key = mass - 2 * overlap;
    if (key > most_ || !allows(found_, row)) return;
    waiting_.push_back({static_cast<RowId>(row), untouched(overlap), key});
    if (k_ > 0) expect(key + query_mass_ + error_ * (mass + query_mass_));
    if (waiting_.size() > kMostWaiting + 8 * k_) verify();
  }

  void verify() {
    const Metric& metric = index_.metric_;
    const SparseMatrix& rows = index_.rows_;
    work_.listed += waiting_.size();
    for (const auto [row, apart, key] : waiting_) {
      if (key > most_) continue;
      // Rows come in order, so a copy of the worst ranks after it.
      if (found_.worst.row != kNoRow && same_rows(rows, row, found_.worst.row)) continue;
      double distance = 1;
      if (!apart || metric.form != Form::cosine) {
        const SparsePoint point = read_point(metric, rows, row, storage_);
        distance = sparse_distance(metric, point, query_, rows.width);
        ++work_.verified;
      }
      if (offer(found_, {distance, row})) tighten(index_.limit(found_.worst.distance));
    }
    waiting_.clear();
  }

 private:
  struct Candidate {
    RowId row;
    bool apart;  // it shares no column with the query
    double key;
  };

  // Takes the most that a row's sum can be. The k-th smallest of those is a limit as well.
  void expect(double ceiling) {
    if (std::isnan(ceiling) || (ceilings_.size() == k_ && ceiling >= ceilings_.top())) return;
    ceilings_.push(ceiling);
    if (ceilings_.size() > k_) ceilings_.pop();
    if (ceilings_.size() == k_) tighten((ceilings_.top() + kUnderflow) * kOutward * kOutward);
  }

  void tighten(double limit) { most_ = std::min(most_, limit - query_mass_); }

  const InvertedIndex& index_;
  const SparsePoint& query_;
  Neighbours& found_;
  const size_t k_;
  double* const storage_;
  Work& work_;
  const double query_mass_;
  const double error_;  // as a share of the masses: their shrinking, and all rounding
  double most_;
  std::vector<Candidate> waiting_;
  std::priority_queue<double> ceilings_;
};

Work InvertedIndex::search(const Request& request, const SparseMatrix& queries, Team& team) const {
  return run(request, {rows_.rows, kQueriesPerTask, kQueriesPerTask}, team,
             [&](Task& task) { run_task(queries, task); });
}

void InvertedIndex::run_task(const SparseMatrix& queries, Task& task) const {
  Neighbours* const found = start_all(task);
  double* const overlaps = take<double>(*task.arena, kBlockRows);
  double* const row_storage = take<double>(*task.arena, longest_);
  std::vector<double> query_storage;
  std::vector<Cursor> cursors;
  bool is_blank = false;  // all the overlaps are untouched

  for (size_t q = 0; q < task.count; ++q) {
    const int64_t* const starts = queries.starts + task.numbers[q];
    query_storage.resize(static_cast<size_t>(starts[1] - starts[0]));
    cursors.resize(query_storage.size());
    const SparsePoint query = read_point(metric_, queries, task.numbers[q], query_storage.data());
    cursors.resize(open_lists(query, task.begin, cursors.data()));
    Shortlist shortlist(*this, query, found[q], row_storage, task.work);

    size_t entries = 0;
    for (const Cursor& cursor : cursors) entries += cursor.end - cursor.next;
    const bool has_short_lists = entries * 2 * kGroupRows < rows_.rows;

    for (size_t begin = task.begin; begin < task.end; begin += kBlockRows) {
      const size_t count = std::min(kBlockRows, task.end - begin);
      const auto screen = [&](size_t first) {
        if (all_beyond(&masses_[begin + first], overlaps + first, shortlist.most())) return;
        for (size_t i = first; i < std::min(first + kGroupRows, count); ++i) {
          shortlist.add(begin + i, overlaps[i]);
        }
      };
      // Where a row with no overlap is too far, only the groups that the lists touch are screened.
      const bool skips = has_short_lists && least_mass_ > shortlist.most();
      if (!(skips && is_blank))
        std::fill_n(overlaps, skips ? kBlockRows : round_up(count, kGroupRows), kUntouched);
      is_blank = skips;
      uint64_t touched[kBlockRows / kGroupRows / 64] = {};
      for (Cursor& cursor : cursors) {
        const size_t first = cursor.next;
        add_overlaps(cursor, begin, begin + count, overlaps);
        task.work.refined += cursor.next - first;
        for (size_t at = first; skips && at < cursor.next; ++at) {
          const size_t group = (listed_rows_[at] - begin) / kGroupRows;
          touched[group / 64] |= uint64_t{1} << group % 64;
        }
      }
      if (skips) {
        for (size_t word = 0; word < std::size(touched); ++word) {
          for (uint64_t bits = touched[word]; bits != 0; bits &= bits - 1) {
            const size_t first =
                (64 * word + static_cast<size_t>(std::countr_zero(bits))) * kGroupRows;
            screen(first);
            std::fill_n(overlaps + first, kGroupRows, kUntouched);
            task.work.screened += kGroupRows;
          }
        }
      } else {
        for (size_t first = 0; first < count; first += kGroupRows) screen(first);
        task.work.screened += count;
      }
      check_in(*task.team);
      if (is_closed(found[q])) break;
    }
    shortlist.verify();
  }
  deliver_all(task, found);
}

}  // namespace nearkin
