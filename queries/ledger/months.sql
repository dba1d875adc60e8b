-- One row is a payer's month.

with totals as (
    select
        payer_id,
        billing_period,
        min(currency) as currency,
        bool_or(provisional) as provisional,
        sum(billed_cost) as billed_cost,
        sum(cost) as cost,
        sum(case when is_gpu then cost else 0 end) as gpu_cost,
        sum(case when is_gpu and team <> 'unassigned' then cost else 0 end) as owned_gpu_cost,
        sum(case when state in ('busy', 'idle') then cost else 0 end) as measured_gpu_cost,
        sum(case when state in ('busy', 'idle', 'unmeasured') then cost else 0 end) as gpu_time_cost
    from ledger
    group by payer_id, billing_period
)

select
    t.*,
    b.row_count as bill_rows,
    b.last_usage_at,
    b.reached_at,
    case when b.payer_id is null then 'rate_card' when b.has_net then 'net' else 'gross' end as cost_basis
from totals t
left join bills b on b.payer_id = t.payer_id
