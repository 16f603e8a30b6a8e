// Under cosine and the inner product, a query of zeros is equally far from every row. No bound can
// reject any of them, and none needs to be measured.
#pragma once

#include "search/request.hpp"

namespace nearkin {

// Answers such queries and takes them out of the task. Returns whether any others are left.
bool answer_zero_queries(Task& task);

}  // namespace nearkin
