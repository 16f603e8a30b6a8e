// The scalar formulas, applied to listed pairs of a row and a query.
#pragma once

#include "metric/metric.hpp"

namespace nearkin {

// Query i's rows are at [offsets[i], offsets[i + 1]).
struct Lists {
  const int64_t* rows;
  const int64_t* offsets;
};

void measure_lists(const Formula& formula, const Matrix& rows, const Matrix& queries,
                   const Lists& lists, double* distances, Team& team);

// Writes each row less its mean, times a power of two. Correlation is the cosine of such rows.
void centre_rows(const Matrix& rows, double* centred, Team& team);

// It is infinite where no column is shared.
double nan_euclidean(const Matrix& rows, size_t row, const double* query, bool squared);

}  // namespace nearkin
