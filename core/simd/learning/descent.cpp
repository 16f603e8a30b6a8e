// The map from terms to points, the soft-neighbour loss with its gradient, and Adam's step.
#include "simd/kernels.hpp"
#include "simd/learning/soft_neighbors.hpp"

namespace nearkin {
inline namespace NEARKIN_LEVEL {
Multiply multiply;
}
namespace {

constexpr size_t kAxes = kLearnedAxes;
constexpr float kFar = 1e15f;  // the squared distance of a row that is no candidate
// Keeps the gradient of the root finite between copies, and of the log where no candidate agrees.
constexpr float kLeastSquare = 1e-4f, kLeastShare = 0.01f;

// Says which of a batch's terms are kept. Two made from one batch agree.
class Dropout {
 public:
  explicit Dropout(const Batch& batch)
      : state_(batch.seed), limit_(static_cast<uint32_t>(batch.dropout * 0x1p32f)) {}
  float operator()(float value) {
    state_ = state_ * 1664525 + 1013904223;
    return value * static_cast<float>(state_ >= limit_);
  }

 private:
  uint32_t state_;
  const uint32_t limit_;
};

// Each axis is summed in the order of the terms, and nothing is fused, so a row's point has the
// same bits at every level.
template <size_t kWidth, class Keep>
NEARKIN_INLINE void project_row(const Terms& terms, size_t row, const float* map, size_t stride,
                                Keep& keep, float* point) {
  Floats sums[kWidth / kLanes] = {};
  for (int64_t at = terms.starts[row]; at < terms.starts[row + 1]; ++at) {
    const float* const line = map + static_cast<size_t>(terms.indices[at]) * stride;
    const Floats value = splat(keep(terms.values[at]));
    NEARKIN_UNROLL
    for (size_t v = 0; v < kWidth / kLanes; ++v) sums[v] += value * load<Floats>(line + v * kLanes);
  }
  for (size_t v = 0; v < kWidth / kLanes; ++v) store(point + v * kLanes, sums[v]);
}

// exp(x) for x in [-30, 0], as the 64th power of a short series. Its relative error is 1% at -30,
// and under 1e-4 from -10 up.
NEARKIN_INLINE Floats exponential(Floats x) {
  x *= 1.0f / 64;
  Floats power = multiply_add(x, splat(1.0f / 24), splat(1.0f / 6));
  power = multiply_add(x, power, splat(0.5f));
  power = multiply_add(x, multiply_add(x, power, splat(1.0f)), splat(1.0f));
  NEARKIN_UNROLL
  for (int doubling = 0; doubling < 6; ++doubling) power *= power;
  return power;
}

// A batch's points and their pairs, in the scratch space.
struct Workspace {
  size_t width;  // the batch's rows, padded to whole panels
  float *points, *transposed, *as_query, *as_candidate;
  float *norms, *targets, *distances, *weights, *query_sums, *candidate_sums, *pairs;
  int32_t* groups;

  Workspace(size_t count, float* next) : width((count + kPanelUnit - 1) / kPanelUnit * kPanelUnit) {
    const auto take = [&](size_t per_row) { return (next += per_row * width) - per_row * width; };
    points = take(kAxes), transposed = take(kAxes);
    as_query = take(kAxes), as_candidate = take(kAxes);
    norms = take(1), targets = take(1), distances = take(1), weights = take(1);
    query_sums = take(1), candidate_sums = take(1);
    groups = reinterpret_cast<int32_t*>(take(1));
    pairs = next;
  }
};

void place_batch(const Batch& batch, const float* map, const Workspace& work) {
  Dropout keep(batch);
  for (size_t j = 0; j < work.width; ++j) {
    float* const point = work.points + j * kAxes;
    const size_t row = static_cast<size_t>(batch.rows[lesser(j, batch.count - 1)]);
    project_row<kAxes>(batch.terms, row, map, kAxes, keep, point);
    Floats squares = {};
    for (size_t a = 0; a < kAxes; a += kLanes) {
      squares += load<Floats>(point + a) * load<Floats>(point + a);
    }
    for (size_t a = 0; a < kAxes; ++a) work.transposed[a * work.width + j] = point[a];
    work.norms[j] = j < batch.count ? lane_sum(squares) : kFar;
    work.targets[j] = batch.targets[row];
    store(work.groups + j, batch.groups[row]);
    work.query_sums[j] = work.candidate_sums[j] = 0;
  }
}

// For a class, a candidate votes 1 if it agrees, and the loss of the mean vote m is -log m. For an
// amount y it votes its own, and the loss is (y - m)^2.
class PredictionError {
 public:
  static constexpr float kNone = kFar;

  PredictionError(const Batch& batch, const Workspace& work, size_t query)
      : batch_(batch),
        work_(work),
        norm_(splat(work.norms[query])),
        target_(splat(work.targets[query])),
        group_(load<int32_t>(work.groups + query) - Ints{}) {}

  Floats distances(size_t j, Floats products) const {
    const auto first = static_cast<int32_t>(batch_.first_candidate);
    const Ints other = load<Ints>(work_.groups + j);
    const Ints allowed = (batch_.periods ? other < group_ : other != group_) &
                         (lane_numbers() + static_cast<int32_t>(j) >= first);
    const Floats square = norm_ + load<Floats>(work_.norms + j) - 2 * products;
    return square_root(allowed ? greater(square, Floats{}) + kLeastSquare : splat(kFar));
  }
  // Weights too small to matter are 0, which keeps subnormal numbers out of the gradient.
  Floats weights(Floats gaps) const {
    return gaps > -30 ? exponential(greater(gaps, splat(-30.0f))) : Floats{};
  }
  Floats votes(size_t j) const {
    const Floats theirs = load<Floats>(work_.targets + j);
    return batch_.classes ? theirs == target_ ? splat(1.0f) : Floats{} : theirs;
  }
  float loss(float mean, float nearest) const {
    const float error = target_[0] - mean;
    return is_candidate(nearest) *
           (batch_.classes ? -__builtin_logf(mean + kLeastShare) : error * error);
  }
  float slope(float mean, float nearest) const {
    return is_candidate(nearest) *
           (batch_.classes ? 1 / (mean + kLeastShare) : 2 * (target_[0] - mean));
  }
  Floats pulls(Floats slopes, Floats distances) const { return slopes / distances; }

 private:
  static float is_candidate(float distance) { return distance * distance < kFar / 4; }

  const Batch& batch_;
  const Workspace& work_;
  const Floats norm_, target_;
  const Ints group_;
};

float query_loss(const Batch& batch, const Workspace& work, size_t query) {
  const Line<float> line = {work.width, work.pairs + query * work.width, work.candidate_sums,
                            work.distances, work.weights};
  const Pulled<float> pulled = pull_candidates(PredictionError(batch, work, query), line);
  work.query_sums[query] = pulled.sum;
  return pulled.loss;
}

// Sums the pulls on each point, and carries them back to its terms.
void add_gradient(const Batch& batch, const Workspace& work, float* gradient) {
  const size_t width = work.width, queries = batch.queries;
  multiply({work.pairs, width, 1}, work.points, queries, width, kAxes, work.as_query);
  multiply({work.pairs, 1, width}, work.points, width, queries, kAxes, work.as_candidate);
  Dropout keep(batch);
  const Terms& terms = batch.terms;
  for (size_t j = 0; j < batch.count; ++j) {
    Floats by_point[kAxes / kLanes];
    for (size_t v = 0, at = j * kAxes; v < kAxes / kLanes; ++v, at += kLanes) {
      Floats sum = (work.query_sums[j] + work.candidate_sums[j]) * load<Floats>(work.points + at);
      sum -= load<Floats>(work.as_candidate + at);
      if (j < queries) sum -= load<Floats>(work.as_query + at);
      by_point[v] = sum / static_cast<float>(queries);
    }
    const int64_t row = batch.rows[j];
    for (int64_t at = terms.starts[row]; at < terms.starts[row + 1]; ++at) {
      float* line = gradient + static_cast<size_t>(terms.indices[at]) * kAxes;
      const Floats value = splat(keep(terms.values[at]));
      NEARKIN_UNROLL
      for (size_t v = 0; v < kAxes / kLanes; ++v, line += kLanes) {
        store(line, multiply_add(value, by_point[v], load<Floats>(line)));
      }
    }
  }
}

}  // namespace

inline namespace NEARKIN_LEVEL {

void project(const Terms& terms, size_t begin, size_t end, const float* map, size_t axes,
             float* points) {
  const auto all = [](float value) { return value; };
  for (size_t row = begin; row < end; ++row) {
    for (size_t first = 0; first < axes; first += kPanelUnit) {
      project_row<kPanelUnit>(terms, row, map + first, axes, all, points + row * axes + first);
    }
  }
}

double neighbor_loss(const Batch& batch, const float* map, float* scratch, float* gradient) {
  const Workspace work(batch.count, scratch);
  place_batch(batch, map, work);
  multiply({work.points, kAxes, 1}, work.transposed, batch.queries, kAxes, work.width, work.pairs);
  double loss = 0;
  for (size_t query = 0; query < batch.queries; ++query) loss += query_loss(batch, work, query);
  if (gradient) add_gradient(batch, work, gradient);
  return loss;
}

// Adam, but a term's step is also damped by the mean second moment of all terms. Plain Adam moves
// a term that three rows have as fast as one that all have, and so gives weight to noise.
void adam_step(const Optimiser& state, const float* gradient, size_t step, float rate,
               float damping, float decay) {
  const size_t size = state.terms * kAxes;
  const float fresh = 1 / static_cast<float>(step);
  const float first_rate = greater(0.1f, fresh), second_rate = greater(0.01f, fresh);
  const float average_rate = greater(0.1f, lesser(1.0f, 4 * fresh));
  Floats sums = {};
  for (size_t at = 0; at < size; at += kLanes) {
    const Floats slope = load<Floats>(gradient + at);
    Floats second = load<Floats>(state.second_moment + at);
    second += second_rate * (slope * slope + 1e-24f - second);
    store(state.second_moment + at, second);
    sums += second;
  }
  const float floor = damping * lane_sum(sums) / static_cast<float>(size);
  for (size_t at = 0; at < size; at += kLanes) {
    Floats first = load<Floats>(state.first_moment + at), map = load<Floats>(state.map + at);
    first += first_rate * (load<Floats>(gradient + at) + 1e-20f - first);
    map -=
        rate * (first / square_root(load<Floats>(state.second_moment + at) + floor) + decay * map);
    const Floats average = load<Floats>(state.average + at);
    store(state.first_moment + at, first);
    store(state.map + at, map);
    store(state.average + at, average + average_rate * (map - average));
  }
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
