-- One row is a payer's month, over the days so far.

with totals as (
    select payer_id, billing_period, sum(billed_cost) as billed_cost, sum(cost) as cost,
        sum(case when is_gpu then cost else 0 end) as gpu_cost,
        sum(case when is_gpu and team <> 'unassigned' then cost else 0 end) as owned_gpu_cost,
        sum(case when state in ('busy', 'idle') then cost else 0 end) as measured_gpu_cost,
        sum(case when state in ('busy', 'idle', 'unmeasured') then cost else 0 end) as gpu_time_cost
    from ledger
    group by 1, 2
)

select t.*, m.currency, m.cost_basis, m.bill_rows, m.provisional or m.reached_at > $until as provisional,
    case when m.last_usage_at > $until then $until else m.last_usage_at end as last_usage_at,
    case when m.reached_at > $until then $until else m.reached_at end as reached_at
from totals t
join published_months m on m.payer_id = t.payer_id and m.billing_period = t.billing_period
