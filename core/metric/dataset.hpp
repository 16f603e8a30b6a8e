// Preparing rows for the engines: the finite check, the proxy space, frames and duplicates.
#pragma once

#include <functional>

#include "simd/kernels.hpp"
#include "support/arena.hpp"
#include "support/threads.hpp"

namespace nearkin {

// Less than half a unit in the last place of the largest double, so subtracting it can't overflow.
constexpr double kFarthestOrigin = 1e290;

// Returns whether every value is finite, and copies them to `copy` unless that is null.
bool copy_and_check(const Matrix& matrix, void* copy, Team& team);

Dataset make_dataset(const Matrix& rows, Formula formula, Arena& arena);

// Fills in `first_copies`, `next_copy` and `copies` if a sample shows that rows repeat often, or
// with `always` if any does.
void fold_duplicates(Dataset& data, bool always, Arena& arena, Team& team);

// Centres a frame on a sample of `count` rows, and scales their usual spread to about 1.
// `storage` has room for two doubles per column.
Frame fit_frame(const Dataset& data, const Kernels& kernels, size_t count,
                const std::function<RowId(size_t)>& row_at, double* storage, size_t samples = 31);

// Some of the held rows in a frame, one after another.
std::vector<float> embed_sample(const Dataset& data, const Kernels& kernels, const Frame& frame,
                                size_t samples);

// Whether proxy distances in the frame bound true ones from above too, if no point is clamped.
bool keeps_distances(const Dataset& data, const Frame& frame);

// The origin that `storage` holds, with another scale.
Frame rescale_frame(const Dataset& data, double scale, double* storage);

}  // namespace nearkin
