#include "search/zero_queries.hpp"

#include <algorithm>

#include "metric/space.hpp"

namespace nearkin {
namespace {

bool is_all_zeros(const Matrix& matrix, size_t row) {
  return with_values(matrix, [&](auto* values) {
    values += row * matrix.columns;
    return std::all_of(values, values + matrix.columns, [](double value) { return value == 0; });
  });
}

// Ties go by row, so the first k that are allowed are the nearest.
void offer_every_row(const Task& task, double distance, Neighbours& found) {
  size_t wanted = task.k ? task.k : SIZE_MAX;
  for (size_t row = 0; row < task.data->rows.rows && wanted > 0; ++row) {
    if (!allows(found, row)) continue;
    if (!offer(found, {distance, static_cast<RowId>(row)})) break;
    --wanted;
  }
}

}  // namespace

bool answer_zero_queries(Task& task) {
  const Form form = task.data->metric.form;
  if (form != Form::cosine && form != Form::inner) return true;
  size_t* const others = take<size_t>(*task.arena, task.count);
  size_t count = 0;
  Neighbours found = {};
  for (size_t q = 0; q < task.count; ++q) {
    const size_t query = task.numbers[q];
    if (!is_all_zeros(task.queries, query)) {
      others[count++] = query;
    } else if (task.part == 0) {
      if (!found.items) found = make_neighbours(task, task.k ? task.k + 1 : 256);
      start(found, query);
      offer_every_row(task, form == Form::cosine ? 1 : 0, found);
      deliver(found);
      check_in(*task.team);
    }
  }
  task.numbers = others;
  task.count = count;
  return count > 0;
}

}  // namespace nearkin
