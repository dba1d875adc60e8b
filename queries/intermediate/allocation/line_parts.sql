-- One row is a part of a line: GPU time by holder and state, and any other line by day.
-- Each division's remainder goes to its largest part, so that the parts add up to the line exactly.

with gpu_parts as (
    select
        l.line_id,
        l.item_id,
        s.period_start,
        least(l.span_end, start_of_day(s.period_start) + days(1)) as period_end,
        s.holder_id,
        s.state,
        l.gpu_hours * s.share as gpu_hours,
        s.share,
        s.share as cost_share,
        s.is_largest,
        l.cost,
        l.billed_cost,
        l.list_cost
    from span_shares s
    join billed_spans b on b.span_id = s.span_id
    join (select row_number() over ()::bigint as line_id, * from gpu_lines) l
        on l.machine_id = b.machine_id and l.span_start = b.span_start and l.span_end = b.span_end
),

other_lines as (
    select *, case when kind = 'unused_commitment' then kind else 'non_gpu' end as state,
        usage_end <= start_of_day(usage_start) + days(1) as is_in_one_day
    from amortized_lines
    where kind <> 'gpu_time'
),

-- An upfront fee spans its whole term, but belongs to the month that bills it.
long_lines as (
    select
        -row_number() over ()::bigint as line_id,
        item_id,
        state,
        case when usage_end > month_start and usage_start < month_end then greatest(usage_start, month_start) else usage_start end
            / days(1) as first_day,
        (greatest(case when usage_start < month_end then least(usage_end, month_end) else usage_end end - 1, usage_start))
            / days(1) as last_day,
        -- Waste so far lies in the days that the bill has reached.
        case when kind = 'unused_commitment' then (greatest(reached_at, usage_start + 1) - 1) / days(1) end as last_cost_day,
        cost,
        billed_cost,
        list_cost
    from other_lines
    cross join month
    where not is_in_one_day
),

day_parts as (
    select
        line_id,
        item_id,
        day * days(1) as period_start,
        day * days(1) + days(1) as period_end,
        state,
        0::double as gpu_hours,
        1::double / (last_day - first_day + 1) as share,
        case when day <= cost_until then 1::double / (cost_until - first_day + 1) else 0 end as cost_share,
        day = first_day as is_largest,
        cost,
        billed_cost,
        list_cost
    from (
        select *, greatest(least(last_day, last_cost_day), first_day) as cost_until, unnest(generate_series(first_day, last_day)) as day
        from long_lines
    )
),

rounded as (
    select
        *,
        (cost::double * cost_share)::decimal(28, 12) as cost_part,
        (billed_cost::double * share)::decimal(28, 12) as billed_part,
        (list_cost::double * share)::decimal(28, 12) as list_part
    from (select * from gpu_parts union all by name select * from day_parts)
)

select item_id, period_start, period_end, holder_id, state, gpu_hours, cost_part as cost, billed_part as billed_cost, list_part as list_cost
from rounded
where not is_largest

union all by name

-- The largest part is the line, less its other parts.
select
    item_id,
    max(case when is_largest then period_start end) as period_start,
    max(case when is_largest then period_end end) as period_end,
    max(case when is_largest then holder_id end) as holder_id,
    max(case when is_largest then state end) as state,
    max(case when is_largest then gpu_hours end) as gpu_hours,
    sum(case when is_largest then cost else -cost_part end)::decimal(28, 12) as cost,
    sum(case when is_largest then billed_cost else -billed_part end)::decimal(28, 12) as billed_cost,
    sum(case when is_largest then list_cost else -list_part end)::decimal(28, 12) as list_cost
from rounded
group by line_id, item_id

union all by name

select item_id, start_of_day(usage_start) as period_start, start_of_day(usage_start) + days(1) as period_end, state,
    0::double as gpu_hours, cost, billed_cost, list_cost
from other_lines
where is_in_one_day

union all by name

select item_id, span_start as period_start, span_end as period_end, 'unmeasured' as state, gpu_hours, cost, billed_cost, list_cost
from gpu_lines
where machine_id in (select machine_id from machine_divisions where not is_divided)
