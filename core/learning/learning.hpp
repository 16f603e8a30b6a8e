// What the learners of a distance are given.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace nearkin {

// The terms of some rows that are not zero. Those of row r lie from starts[r] to starts[r + 1].
struct Terms {
  const int64_t* starts;
  const int32_t* indices;
  const float* values;
};

// A score is an amount under `squared`, and its log under `poisson`. Under `log`, two classes have
// one score, which is the log odds, and more have one each.
enum class Loss { squared, poisson, log };

struct Targets {
  const float* values;  // amounts, or class codes
  size_t scores;
  Loss loss;
};

// A multilayer perceptron, whose weights are one array. Each layer has its biases, and then a line
// for each term or for each unit of the layer below. Layer `depth` gives the outputs.
struct Network {
  size_t terms;
  size_t width;    // of each hidden layer: a multiple of kPanelUnit
  size_t depth;    // the number of hidden layers
  size_t outputs;  // the scores, padded to a multiple of kPanelUnit
};

static constexpr size_t layer_units(const Network& network, size_t layer) {
  return layer < network.depth ? network.width : network.outputs;
}

// Where a layer's weights start. Those of layer depth + 1 would start at the end.
static constexpr size_t layer_start(const Network& network, size_t layer) {
  size_t start = 0;
  for (size_t below = 0; below < layer; ++below) {
    start += (1 + (below ? network.width : network.terms)) * layer_units(network, below);
  }
  return start;
}

// How many floats of scratch space the gradient of a batch needs.
static constexpr size_t scratch_floats(const Network& network, size_t rows) {
  return (rows * 2 * (network.depth + 1) + network.width) * (network.width + network.outputs);
}

// The rows of one step of descent.
struct Batch {
  Terms terms;
  Targets targets;
  const int64_t* rows;
  size_t count;
  float dropout;  // the share of the hidden units that is left out, chosen by the seed
  uint32_t seed;
};

// Adam's state for some weights, whose number is a multiple of kPanelUnit.
struct Optimiser {
  float* weights;
  float* first_moment;
  float* second_moment;
  float* average;  // of the recent weights
  size_t size;
};

// Points for neighbourhood components analysis, where each is predicted from all the others. They
// are padded to whole panels with points of infinite norm.
struct LabelledPoints {
  const double* norms;  // squared
  const double* classes;
  size_t width;
};

}  // namespace nearkin
