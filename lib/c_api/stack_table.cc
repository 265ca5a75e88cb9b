#include "sigwalk/stack_table.h"

#include <new>

#include "sigwalk/c_api.h"

struct sigwalk_stack_table {  // NOLINT(readability-identifier-naming)
  sigwalk::StackTable table;
};

static_assert(sigwalk::StackTable::kFull == SIGWALK_STACK_TABLE_FULL);

sigwalk_stack_table* sigwalk_stack_table_create(size_t max_stacks, size_t mean_depth) {
  using sigwalk::StackTable;
  auto* const made = new (std::nothrow) sigwalk_stack_table{
      mean_depth != 0 ? StackTable(max_stacks, mean_depth) : StackTable(max_stacks)};
  if (made == nullptr || made->table) return made;
  delete made;
  return nullptr;
}

void sigwalk_stack_table_destroy(sigwalk_stack_table* table) { delete table; }

uint32_t sigwalk_stack_table_intern(sigwalk_stack_table* table, void* const* pcs, size_t depth) {
  return table != nullptr ? table->table.intern(pcs, depth) : sigwalk::StackTable::kFull;
}

void* const* sigwalk_stack_table_stack(const sigwalk_stack_table* table, uint32_t id,
                                       size_t* depth) {
  const sigwalk::StackView view = table != nullptr ? table->table.stack(id) : sigwalk::StackView();
  if (depth != nullptr) *depth = view.depth;
  return view.pcs;
}

uint32_t sigwalk_stack_table_id_limit(const sigwalk_stack_table* table) {
  return table != nullptr ? table->table.id_limit() : 1;
}

size_t sigwalk_stack_table_size(const sigwalk_stack_table* table) {
  return table != nullptr ? table->table.size() : 0;
}

uint64_t sigwalk_stack_table_refused(const sigwalk_stack_table* table) {
  return table != nullptr ? table->table.refused() : 0;
}
