// Maps from a row's terms: a linear one, and a multilayer perceptron with its gradient and Adam.
#include "simd/kernels.hpp"
#include "simd/vector.hpp"

namespace nearkin {
namespace {

// Covers some units with strips whose sums stay in registers: work.operator()<units>(first).
template <size_t kUnits = 8 * kLanes, class Work>
NEARKIN_INLINE void in_strips(size_t units, Work work, size_t first = 0) {
  for (; first + kUnits <= units; first += kUnits) work.template operator()<kUnits>(first);
  if constexpr (kUnits > kPanelUnit) in_strips<kUnits / 2>(units, work, first);
}

// Sums values[i] times line_of(i), in the order of i. Nothing is fused, so the sums have the same
// bits at every level.
template <class LineOf>
NEARKIN_INLINE void sum_lines(const float* values, size_t count, LineOf line_of, size_t units,
                              float* sums) {
  in_strips(units, [&]<size_t kUnits>(size_t first) NEARKIN_IN_PLACE {
    Floats held[kUnits / kLanes] = {};
    for (size_t i = 0; i < count; ++i) {
      const float* const line = line_of(i) + first;
      const Floats value = splat(values[i]);
      NEARKIN_UNROLL
      for (size_t v = 0; v < kUnits / kLanes; ++v)
        held[v] += value * load<Floats>(line + v * kLanes);
    }
    NEARKIN_UNROLL
    for (size_t v = 0; v < kUnits / kLanes; ++v) store(sums + first + v * kLanes, held[v]);
  });
}

void project_row(const Terms& terms, size_t row, const float* map, size_t axes, float* point) {
  const int64_t first = terms.starts[row];
  const auto line_of = [&](size_t i) { return map + terms.indices[first + i] * axes; };
  sum_lines(terms.values + first, terms.starts[row + 1] - first, line_of, axes, point);
}

// The reverse: adds each of a row's terms, times a point, to that term's line of a map.
void spread_row(const Terms terms, size_t row, const float* point, size_t axes, float* map) {
  in_strips(axes, [&]<size_t kUnits>(size_t first) NEARKIN_IN_PLACE {
    Floats held[kUnits / kLanes];
    NEARKIN_UNROLL
    for (size_t v = 0; v < kUnits / kLanes; ++v) held[v] = load<Floats>(point + first + v * kLanes);
    for (int64_t at = terms.starts[row], end = terms.starts[row + 1]; at < end; ++at) {
      float* line = map + terms.indices[at] * axes + first;
      const Floats value = splat(terms.values[at]);
      NEARKIN_UNROLL
      for (size_t v = 0; v < kUnits / kLanes; ++v, line += kLanes) {
        store(line, multiply_add(value, held[v], load<Floats>(line)));
      }
    }
  });
}

NEARKIN_INLINE void add_line(const float* line, size_t units, float* sums) {
  for (size_t u = 0; u < units; u += kLanes) {
    store(sums + u, load<Floats>(sums + u) + load<Floats>(line + u));
  }
}

// The activation is a hard swish, x times this gate. Its bend learns products sooner than a ReLU.
NEARKIN_INLINE Floats gate(Floats x) {
  return lesser(greater(x * 0.5f + 0.5f, Floats{}), splat(1.0f));
}

// Gives each lane a factor: 0, or what makes up for the lanes that get 0.
class Dropout {
 public:
  explicit Dropout(const Batch& batch)
      : state_((bits_as<Words>(lane_numbers()) + 1) * 0x9e3779b9 ^ batch.seed),
        limit_(static_cast<int32_t>(batch.dropout * 0x1p24f)),
        kept_(1 / (1 - batch.dropout)) {}
  Floats next() {
    state_ = state_ * 1664525 + 1013904223;
    return bits_as<Ints>(state_ >> 8) >= limit_ ? splat(kept_) : Floats{};
  }

 private:
  using Words = Vector<uint32_t, kLanes>;
  Words state_;
  const int32_t limit_;
  const float kept_;
};

// Turns a row's scores into the derivatives of its loss by them: what they expect, less the truth.
void differentiate(const Targets& targets, float truth, float* scores) {
  const auto exponential = [](float x) { return __builtin_expf(lesser(greater(x, -30.f), 15.f)); };
  if (targets.scores == 1) {
    if (targets.loss == Loss::poisson) scores[0] = exponential(scores[0]);
    if (targets.loss == Loss::log) scores[0] = 1 - 1 / (1 + exponential(scores[0]));
    scores[0] -= truth;
    return;
  }
  float most = scores[0], total = 0;
  for (size_t s = 1; s < targets.scores; ++s) most = greater(most, scores[s]);
  for (size_t s = 0; s < targets.scores; ++s) total += scores[s] = exponential(scores[s] - most);
  for (size_t s = 0; s < targets.scores; ++s) scores[s] /= total;
  scores[static_cast<size_t>(truth)] -= 1;
}

// One batch's way up through the layers, and back down.
class Pass {
 public:
  Pass(const Network& network, const float* weights, const Batch& batch, Multiply* multiply,
       float* scratch)
      : network_(network),
        weights_(weights),
        batch_(batch),
        multiply_(multiply),
        scratch_(scratch) {}

  void forward() const {
    const size_t width = network_.width, rows = batch_.count;
    Dropout dropout(batch_);
    for (size_t layer = 0; layer <= network_.depth; ++layer) {
      const float* const biases = weights_ + layer_start(network_, layer);
      const size_t units = layer_units(network_, layer);
      float *const own = values(layer), *const slope = slopes(layer);
      if (layer) multiply_({values(layer - 1), width, 1}, biases + units, rows, width, units, own);
      for (size_t j = 0; j < rows; ++j) {
        if (!layer)
          project_row(batch_.terms, batch_.rows[j], biases + units, units, own + j * units);
        add_line(biases, units, own + j * units);
      }
      for (size_t at = 0; layer < network_.depth && at < rows * width; at += kLanes) {
        const Floats x = load<Floats>(own + at), open = gate(x), kept = dropout.next();
        store(own + at, x * open * kept);
        store(slope + at, (magnitude(x) < 1 ? x + 0.5f : open) * kept);
      }
    }
  }

  void backward(float* gradient) const {
    const size_t width = network_.width, rows = batch_.count, depth = network_.depth;
    const Targets& targets = batch_.targets;
    for (size_t j = 0; j < rows; ++j) {
      float* const scores = values(depth) + j * network_.outputs;
      differentiate(targets, targets.values[batch_.rows[j]], scores);
      for (size_t s = targets.scores; s < network_.outputs; ++s) scores[s] = 0;
    }
    for (size_t layer = depth + 1; layer-- > 0;) {
      const size_t start = layer_start(network_, layer), units = layer_units(network_, layer);
      const float *const own = values(layer), *const lines = weights_ + start + units;
      float* const by_line = gradient + start + units;
      __builtin_memset(gradient + start, 0,
                       (layer ? 1 : 1 + network_.terms) * units * sizeof(float));
      for (size_t j = 0; j < rows; ++j) {
        add_line(own + j * units, units, gradient + start);
        if (!layer) spread_row(batch_.terms, batch_.rows[j], own + j * units, units, by_line);
      }
      if (!layer) break;
      float *const below = values(layer - 1), *const transposed = values(depth + 1);
      multiply_({below, 1, width}, own, width, rows, units, by_line);
      const size_t used = layer < depth ? width : targets.scores;
      for (size_t u = 0; u < used; ++u) {
        for (size_t i = 0; i < width; ++i) transposed[u * width + i] = lines[i * units + u];
      }
      multiply_({own, units, 1}, transposed, rows, used, width, below);
      const float* const slope = slopes(layer - 1);
      for (size_t at = 0; at < rows * width; at += kLanes) {
        store(below + at, load<Floats>(below + at) * load<Floats>(slope + at));
      }
    }
  }

 private:
  size_t block() const { return batch_.count * greater(network_.width, network_.outputs); }
  // A layer's values, which on the way down become the derivatives of the loss by its sums.
  float* values(size_t layer) const { return scratch_ + 2 * layer * block(); }
  // The derivatives of those values by those sums.
  float* slopes(size_t layer) const { return values(layer) + block(); }

  const Network network_;
  const float* const weights_;
  const Batch batch_;
  Multiply* const multiply_;
  float* const scratch_;
};

}  // namespace

inline namespace NEARKIN_LEVEL {

void project(const Terms& terms, size_t rows, const float* map, size_t axes, float* points) {
  for (size_t row = 0; row < rows; ++row) project_row(terms, row, map, axes, points + row * axes);
}

void run_network(const Network& network, const float* weights, const Terms& terms, size_t rows,
                 float* scratch, float* outputs) {
  const size_t width = network.width;
  float *const sums = scratch, *const values = scratch + width + network.outputs;
  for (size_t row = 0; row < rows; ++row) {
    project_row(terms, row, weights + width, width, sums);
    add_line(weights, width, sums);
    for (size_t layer = 1; layer <= network.depth; ++layer) {
      for (size_t u = 0; u < width; u += kLanes) {
        store(values + u, load<Floats>(sums + u) * gate(load<Floats>(sums + u)));
      }
      const float* const biases = weights + layer_start(network, layer);
      const size_t units = layer_units(network, layer);
      sum_lines(values, width, [&](size_t i) { return biases + (1 + i) * units; }, units, sums);
      add_line(biases, units, sums);
    }
    add_line(sums, network.outputs, outputs + row * network.outputs);
  }
}

void backpropagate(const Network& network, const float* weights, const Batch& batch,
                   Multiply* multiply, float* scratch, float* gradient) {
  const Pass pass(network, weights, batch, multiply, scratch);
  pass.forward();
  pass.backward(gradient);
}

// Adam, but a step is also damped by the mean second moment of all the weights. Plain Adam moves
// a term that three rows have as fast as one that all have, and so gives weight to noise.
void adam_step(const Optimiser& state, const float* gradient, size_t step, float rate,
               float damping, float decay) {
  const size_t size = state.size;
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
    Floats first = load<Floats>(state.first_moment + at), weight = load<Floats>(state.weights + at);
    first += first_rate * (load<Floats>(gradient + at) + 1e-20f - first);
    weight -= rate * (first / square_root(load<Floats>(state.second_moment + at) + floor) +
                      decay * weight);
    const Floats average = load<Floats>(state.average + at);
    store(state.first_moment + at, first);
    store(state.weights + at, weight);
    store(state.average + at, average + average_rate * (weight - average));
  }
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
