// The neighbours found so far for one query: the nearest k, or all within a radius, or their count.
#pragma once

#include "matrix.hpp"
#include "services.hpp"

namespace nearkin {

struct Neighbour {
  double distance;
  RowId row;
};

enum class Goal { nearest, within, count };

struct Collector {
  Goal goal;
  size_t k;
  Neighbour worst;  // nothing that ranks after this is wanted
  Neighbour* items;
  size_t size;
  size_t capacity;
  size_t counted;  // items that a count has let go of
  Arena* arena;
};

// The one order.
static inline bool ranks_before(const Neighbour& a, const Neighbour& b) {
  return a.distance < b.distance || (a.distance == b.distance && a.row < b.row);
}

// Makes room in a full collector, by keeping the nearest k, by growing or by counting.
void make_room(Collector& collector);

void sort_by_rank(Neighbour* items, size_t size);
void sort_by_row(Neighbour* items, size_t size);

// Returns whether the neighbour was wanted.
static inline bool offer(Collector& collector, Neighbour neighbour) {
  if (ranks_before(collector.worst, neighbour)) return false;
  collector.items[collector.size++] = neighbour;
  if (collector.size == collector.capacity) make_room(collector);
  return true;
}

}  // namespace nearkin
