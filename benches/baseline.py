"""The one DuckDB query that stands in for gpuledger: it amortizes and groups a bill. Prints the total cost.

usage: baseline.py BILL_FOLDER OUTPUT.parquet
"""

import sys
from pathlib import Path

import duckdb

from data import literal


def amortize(bills: Path, output: Path) -> float:
    if any(bills.rglob("*.csv.gz")):
        source = f"read_csv({literal(bills / '**/*.csv.gz')}, hive_partitioning = false)"
        team, project = (f"resource_tags ->> 'user_{key}'" for key in ["team", "project"])
    else:
        source = f"read_parquet({literal(bills / '**/*.parquet')}, hive_partitioning = false)"
        team, project = (f"resource_tags['user_{key}']" for key in ["team", "project"])
    query = f"""
    select
        if(contains(line_item_usage_type, 'BoxUsage:p'), line_item_usage_start_date, date_trunc('day', line_item_usage_start_date)) as period,
        coalesce(lower({team}), 'unassigned') as team,
        {project} as project,
        line_item_usage_account_id, line_item_resource_id, line_item_product_code, line_item_line_item_type,
        line_item_usage_type, product_region_code, product_instance_type, savings_plan_savings_plan_a_r_n,
        sum(case
            when line_item_line_item_type = 'DiscountedUsage' then reservation_net_effective_cost
            when line_item_line_item_type = 'SavingsPlanCoveredUsage' then savings_plan_net_savings_plan_effective_cost
            else line_item_net_unblended_cost
        end) as cost,
        sum(line_item_net_unblended_cost) as billed_cost,
        sum(pricing_public_on_demand_cost) as list_cost,
        sum(line_item_usage_amount) as amount
    from {source}
    group by all
    """
    duckdb.execute(f"copy ({query}) to {literal(output)}")
    total: float = duckdb.execute(f"select sum(cost) from {literal(output)}").fetchall()[0][0]
    return total


if __name__ == "__main__":
    print(amortize(Path(sys.argv[1]), Path(sys.argv[2])))
