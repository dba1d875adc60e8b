-- The one row is how the period differs from the one before, over the days that the bill has of both.
-- The change in each GPU model's mean price, times its hours now, is the price's part. New and ended runs count at the
-- earlier price. The rest of the change in GPU time is more or fewer hours, so the causes add up.

with sides as (
    select
        is_gpu, state,
        case when in_period and day < $cut then cost else 0 end as cost_now,
        case when in_period_before and day < $cut_before then cost else 0 end as cost_before
    from compared_costs
    where is_gpu or not is_one_off or $has_one_offs
),

totals as (
    select
        coalesce(sum(case when is_gpu then cost_before end), 0) as gpu_before,
        coalesce(sum(case when is_gpu then cost_now - cost_before end), 0) as gpu_change,
        coalesce(sum(case when not is_gpu then cost_before end), 0) as other_before,
        coalesce(sum(case when not is_gpu then cost_now - cost_before end), 0) as other_change,
        coalesce(sum(case when is_gpu and state = 'unused_commitment' then cost_now - cost_before end), 0) as unused_commitment,
        -- Idle time that was not measured in one of the periods would pass for a rise or a fall.
        case when bool_or(state in ('busy', 'idle') and cost_now <> 0) and bool_or(state in ('busy', 'idle') and cost_before <> 0) then
            coalesce(sum(case when is_gpu and state in ('idle', 'unused_commitment') then cost_now - cost_before end), 0)
        end as wasted_change
    from sides
),

resources as (
    select
        run_id, gpu_model, gpu_hours, cost::double as cost,
        in_period and day < $cut as is_now,
        in_period_before and day < $cut_before as is_before
    from compared_resource_days
),

holders as (
    select
        run_id, gpu_model,
        sum(case when is_now then gpu_hours else 0 end) as hours_now,
        sum(case when is_now then cost else 0 end) as cost_now,
        sum(case when is_before then gpu_hours else 0 end) as hours_before,
        sum(case when is_before then cost else 0 end) as cost_before
    from resources
    where is_now or is_before
    group by 1, 2
),

models as (
    select
        sum(hours_now) as hours_now,
        sum(cost_now) as cost_now,
        sum(cost_before) as cost_before,
        coalesce(sum(cost_before) / nullif(sum(hours_before), 0), sum(cost_now) / nullif(sum(hours_now), 0)) as price_before,
        sum(case when run_id is not null and hours_before = 0 then hours_now else 0 end) as new_hours,
        sum(case when run_id is not null and hours_now = 0 then hours_before else 0 end) as ended_hours
    from holders
    group by gpu_model
),

causes as (
    select
        coalesce(sum(cost_now - hours_now * price_before), 0)::decimal(28, 6) as price,
        coalesce(sum(new_hours * price_before), 0)::decimal(28, 6) as new_runs,
        coalesce(-sum(ended_hours * price_before), 0)::decimal(28, 6) as ended_runs,
        -- A type whose GPUs are not known has no hours, and so no price.
        coalesce(sum(case when price_before is null then cost_now - cost_before end), 0)::decimal(28, 6) as unknown_types
    from models
)

select *, gpu_change - unused_commitment - price - new_runs - ended_runs - unknown_types as hours from totals cross join causes
