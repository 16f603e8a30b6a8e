// The table of hot loops. Everything else under simd/ but levels.cpp is compiled once for each
// instruction set, or level, and kernels.cpp fills in that level's table.
#pragma once

#include "graph/graph.hpp"
#include "learning/learning.hpp"
#include "scan/codes.hpp"
#include "search/request.hpp"
#include "tree/bytes.hpp"
#include "tree/voxels.hpp"

namespace nearkin {

// A matrix that may be read down its columns as well as along its rows.
struct Strided {
  const float* values;
  size_t row_step;
  size_t column_step;
};

using Normalise = void(double* point, size_t columns);
// Writes the proxy point of a row. `scratch` has room for a row of doubles.
using Embed = void(const Dataset&, const Frame&, const Matrix&, size_t row, double* scratch,
                   float* coordinates);
// The same for `count` rows from `first` on, whose points it writes `stride` floats apart.
using EmbedRows = void(const Dataset&, const Frame&, const Matrix&, size_t first, size_t count,
                       size_t stride, double* scratch, float* points);
// The largest proxy distance from the centre to any of some points.
using Farthest = double(const Space&, const float* points, size_t count, size_t columns,
                        const double* centre);
// Rounds and clamps points to int16, and writes them `stride` apart. They have over 8 columns.
// Returns the largest magnitude that they had.
using RoundToShorts = float(const float* points, size_t count, size_t columns, size_t stride,
                            int16_t* shorts);
// (rows x inner) times (inner x columns), where columns is a multiple of kPanelUnit.
using Multiply = void(Strided left, const float* right, size_t rows, size_t inner, size_t columns,
                      float* product);
// Fills in the codes of the held rows in [begin, end), where begin is a multiple of kPanelUnit.
// With sketches they lie row by row, and with no room for them it writes only the sketches.
using Encode = void(const Dataset&, const Codes&, size_t begin, size_t end, Arena&);
using SearchDirectly = void(Task&);
using SearchTree = void(const Tree&, size_t most_in_flight, Task&);
// Answers those of the task's queries that it can, and leaves the rest in the task.
using SearchInPackets = void(const Tree&, Task&);
using SearchVoxels = void(const Voxels&, Task&);                   // likewise
using SearchByteTree = void(const Tree&, const ByteTree&, Task&);  // likewise
// Encodes the nodes in [begin, end), which have their links, and their leaves. Returns the largest
// residual.
using EncodeTree = float(const ByteTree&, size_t begin, size_t end);
using SearchCodes = void(const Codes&, Task&);
using ScanFormula = void(const Formula&, const Matrix& rows, Task&);
// Writes the points of some rows. The axes are a multiple of kPanelUnit.
using Project = void(const Terms&, size_t rows, const float* map, size_t axes, float* points);
// Adds each row's outputs to its line. `scratch` holds two lines of hidden units and one of
// outputs.
using RunNetwork = void(const Network&, const float* weights, const Terms&, size_t rows,
                        float* scratch, float* outputs);
// Writes the gradient of the batch's summed loss by the weights.
using Backpropagate = void(const Network&, const float* weights, const Batch&, Multiply*,
                           float* scratch, float* gradient);
// Takes a line of dot products for each query in [begin, end), and returns the sum of their losses.
// The products become pulls, which are added to both points' `sums`. `scratch` holds a line.
using ClassShareLoss = double(const LabelledPoints&, size_t begin, size_t end, double* pairs,
                              double* sums, double* scratch);
// Steps count from 1.
using AdamStep = void(const Optimiser&, const float* gradient, size_t step, float rate,
                      float damping, float decay);

struct Kernels {
  const char* name;
  size_t panel_rows;  // of the L2 codes
  const GraphKernels* graph;
  Normalise* normalise;
  Embed* embed;
  EmbedRows* embed_rows;
  RoundToShorts* round_to_shorts;
  Farthest* farthest;
  Multiply* multiply;
  Encode* encode;
  SearchDirectly* search_directly;
  SearchTree* search_tree;
  SearchTree* count_in_tree;
  SearchInPackets* search_in_packets;
  SearchVoxels* search_voxels;
  EncodeTree* encode_tree;
  SearchByteTree* search_byte_tree;
  SearchCodes* search_codes;
  SearchCodes* search_products;
  ScanFormula* scan_formula;
  Project* project;
  RunNetwork* run_network;
  Backpropagate* backpropagate;
  AdamStep* adam_step;
  ClassShareLoss* class_share_loss;
};

// The levels that this build has and this CPU runs, the fastest first; past the last, null.
const Kernels* simd_level(size_t rank);

}  // namespace nearkin
