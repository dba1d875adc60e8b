//! Guards against three faults in how DataFusion 55 moves filters.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::normalize_col_with_schemas_and_ambiguity_check;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

/// DataFusion's rules, with the guards.
pub fn guarded_rules() -> Vec<Rule> {
    let guard = |rule: Rule| if rule.name() == KeepAboveTotals.name() { Arc::new(KeepAboveTotals) } else { rule };
    Optimizer::new().rules.into_iter().map(guard).chain([Arc::new(QualifyJoinFilters) as Rule]).collect()
}

/// A filter that names no column is moved below a total, and is lost, since a total has one row even over no input.
/// A filter on a union's constant column becomes such a filter.
///
/// A filter that was moved through a union whose other branches are empty names its columns without their table. It then moves no
/// further, so their tables are added here.
#[derive(Debug)]
struct KeepAboveTotals;

impl OptimizerRule for KeepAboveTotals {
    fn name(&self) -> &'static str {
        "push_down_filter"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, mut plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if let LogicalPlan::Filter(filter) = &mut plan {
            qualify(&mut filter.predicate, &[filter.input.schema()]);
        }
        let mut below = &plan;
        while let LogicalPlan::Filter(filter) = below {
            below = &filter.input;
        }
        if matches!(below, LogicalPlan::Aggregate(total) if total.group_expr.is_empty()) {
            return Ok(Transformed::no(plan));
        }
        PushDownFilter::new().rewrite(plan, config)
    }
}

/// A filter that was moved through a union into a join can name one column both with and without its table, which
/// fails the query.
#[derive(Debug)]
struct QualifyJoinFilters;

impl OptimizerRule for QualifyJoinFilters {
    fn name(&self) -> &'static str {
        "qualify_join_filters"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, mut plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if let LogicalPlan::Join(join) = &mut plan
            && let Some(filter) = &mut join.filter
            && qualify(filter, &[join.left.schema(), join.right.schema()])
        {
            return Ok(Transformed::yes(plan));
        }
        Ok(Transformed::no(plan))
    }
}

/// Names each of the filter's columns with its table among the `inputs`. Returns whether it did anything.
fn qualify(filter: &mut Expr, inputs: &[&DFSchema]) -> bool {
    if filter.column_refs().iter().all(|column| column.relation.is_some()) {
        return false;
    }
    normalize_col_with_schemas_and_ambiguity_check(filter.clone(), &[inputs], &[])
        .map(|qualified| *filter = qualified)
        .is_ok()
}
