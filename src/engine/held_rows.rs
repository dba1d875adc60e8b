//! A guard for the inputs that a sort or a join without keys holds in memory, against two faults in DataFusion 55.
//!
//! It counts each batch with all the memory that the batch points into. Batches often share that memory, so the count grows with the
//! square of their number, and a query over a few megabytes can ask for gigabytes.
//!
//! A nested loop join that lacks memory then runs its input a second time. That panics if the input is spread over threads, and
//! can repeat the unmatched rows of an outer join. Here it fails instead.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringViewArray, make_array,
};
use datafusion::common::scalar::copy_array_data;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PhysicalExpr,
    PlanProperties, ReplaceChildrenOptions,
};
use futures::StreamExt;

#[derive(Debug)]
pub(super) struct GuardHeldRows;

impl PhysicalOptimizerRule for GuardHeldRows {
    fn name(&self) -> &'static str {
        "guard_held_rows"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let with_guard = |node: Arc<dyn ExecutionPlan>| {
            // A sort with a limit keeps only its own rows anyway.
            let holds_first_input = node.is::<NestedLoopJoinExec>()
                || node.is::<CrossJoinExec>()
                || node.is::<SortExec>() && node.fetch().is_none();
            if !holds_first_input {
                return Ok(Transformed::no(node));
            }
            let mut inputs: Vec<_> = node.children().into_iter().cloned().collect();
            inputs[0] = HeldRows::around(inputs[0].clone());
            node.replace_children(inputs, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep))
                .map(Transformed::yes)
        };
        plan.transform_up(with_guard).data()
    }
}

#[derive(Debug)]
struct HeldRows {
    input: Arc<dyn ExecutionPlan>,
    /// For each partition.
    has_started: Vec<AtomicBool>,
}

impl HeldRows {
    fn around(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let has_started = (0..input.output_partitioning().partition_count()).map(|_| AtomicBool::new(false)).collect();
        Arc::new(Self { input, has_started })
    }
}

impl DisplayAs for HeldRows {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for HeldRows {
    fn name(&self) -> &'static str {
        "HeldRows"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    /// A recursive query calls this before each round, which may then start its inputs again.
    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::around(inputs.swap_remove(0)))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        if self.has_started[partition].swap(true, Relaxed) {
            return Err(DataFusionError::ResourcesExhausted("a join without keys cannot hold its input".to_owned()));
        }
        let batches = self.input.execute(partition, context)?.map(|batch| {
            let batch = batch?;
            let columns = batch.columns().iter().map(compacted).collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

/// The column itself, or a copy if most of the memory that it points into is not its own.
fn compacted(column: &ArrayRef) -> Result<ArrayRef> {
    let data = column.to_data();
    let text_bytes = column.as_string_view_opt().map_or(0, StringViewArray::total_buffer_bytes_used);
    if column.get_buffer_memory_size() <= 2 * (data.get_slice_memory_size()? + text_bytes) {
        return Ok(column.clone());
    }
    let copy = make_array(copy_array_data(&data));
    Ok(copy.as_string_view_opt().map_or_else(|| copy.clone(), |texts| Arc::new(texts.gc())))
}
