// The engines that build nothing, and measure every pair.
#include "simd/direct/bits.hpp"
#include "simd/direct/nan_euclidean.hpp"
#include "simd/direct/products.hpp"
#include "simd/direct/ratios.hpp"
#include "simd/metric/verify.hpp"

namespace nearkin::inline NEARKIN_LEVEL {

// For an Engine's metrics: the quickest way for a few queries.
void search_directly(Task& task) {
  Exact* const exacts = take<Exact>(*task.arena, task.count);
  for (size_t q = 0; q < task.count; ++q) {
    exacts[q] = make_exact(task);
    start_query(task, task.numbers[q], exacts[q]);
  }
  const size_t block = 1 + (size_t{128} << 10) / row_bytes(task.data->rows);
  for (size_t first = task.begin; first < task.end; first += block) {
    if (first > task.begin) check_in(*task.team);
    const Candidates rows = {nullptr, first, lesser(block, task.end - first)};
    for (size_t q = 0; q < task.count; ++q) verify(task, rows, exacts[q]);
  }
  for (size_t q = 0; q < task.count; ++q) {
    settle(exacts[q].found);
    deliver(exacts[q].found);
  }
}

void search_products(const Codes& codes, Task& task) { ProductScan(codes.frame, task).run(); }

// The formulas that have a kernel of their own. Each checks its parameters.
void scan_formula(const Formula& formula, const Matrix& rows, Task& task) {
  static constexpr struct {
    const char* name;
    ScanFormula* scan;
  } kFormulas[] = {
      {"hamming", scan_ratio<Hamming>},
      {"canberra", scan_ratio<Canberra>},
      {"braycurtis", scan_ratio<BrayCurtis>},
      {"nan_euclidean", scan_nan_euclidean},
      {"hamming_of_bits", scan_bits<hamming_of_bits>},
      {"jaccard", scan_bits<jaccard>},
      {"dice", scan_bits<dice>},
      {"rogerstanimoto", scan_bits<rogerstanimoto>},
      {"russellrao", scan_bits<russellrao>},
      {"sokalsneath", scan_bits<sokalsneath>},
      {"yule", scan_bits<yule>},
  };
  for (const auto& [name, scan] : kFormulas) {
    if (is_named(formula, name)) return scan(formula, rows, task);
  }
  refuse("unknown formula");
}

}  // namespace nearkin::inline NEARKIN_LEVEL
