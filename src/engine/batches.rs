//! Smaller batches for a query over small tables.
//!
//! Each filter and each exchange of rows between threads sets aside a whole batch for every column. With few rows, preparing that
//! memory takes longer than the query itself.

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::{MemTable, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, TableScan};

use super::files::EveryFile;

const SMALL_BATCH_ROWS: usize = 4096;
/// A table is small up to this many rows in memory, or this many bytes of Parquet.
const SMALL_ROWS: usize = 100_000;
const SMALL_BYTES: u64 = 2 << 20;

pub(super) fn fit_batches(state: &mut SessionState, plan: &LogicalPlan) {
    let stop_at_large_table = |node: &LogicalPlan| match node {
        LogicalPlan::TableScan(scan) if !is_small(scan) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    let are_all_small = plan.apply_with_subqueries(stop_at_large_table).is_ok_and(|end| end != TreeNodeRecursion::Stop);
    if are_all_small && state.config().batch_size() > SMALL_BATCH_ROWS {
        *state.config_mut() = state.config().clone().with_batch_size(SMALL_BATCH_ROWS);
    }
}

/// A table whose size is not known is not small.
fn is_small(scan: &TableScan) -> bool {
    let Ok(table) = source_as_provider(&scan.source) else { return false };
    if let Some(files) = table.downcast_ref::<EveryFile>() {
        return files.bytes <= SMALL_BYTES;
    }
    let rows = |table: &MemTable| {
        let parts = table
            .batches
            .iter()
            .map(|part| Some(part.try_read().ok()?.iter().map(RecordBatch::num_rows).sum::<usize>()));
        parts.sum::<Option<usize>>()
    };
    table.downcast_ref().and_then(rows).is_some_and(|rows| rows <= SMALL_ROWS)
}
