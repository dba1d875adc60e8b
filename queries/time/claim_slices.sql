-- One row is a run of days that has about as many slots as one query has memory for.

with slots as (
    select unnest(generate_series(month_start, month_end - 1, 86400)) as day, 0 as count from month
    union all
    select day, (last_at - first_at) / 300 from gpu_series
    union all
    select started_at / 86400 * 86400, (ended_at - started_at) / 300 + 1 from recorded_spans
),

numbered as (
    select day, sum(sum(count)) over (order by day) / max(rows_at_once) as slice from slots cross join limits group by day
)

select min(day) as slice_start, max(day) + 86400 as slice_end from numbered group by slice order by 1
