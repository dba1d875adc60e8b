-- One row is a run, with the mean cost of those among the ten runs of its job before it that were whole.

-- This join is far faster than a window with a partition for each job.
with earlier as (
    select r.place, count(*) as runs, sum(e.whole_cost)::double / count(*) as mean_cost
    from (select place, whole_cost from run_order where whole_cost is not null) e
    join (
        select place, unnest(generate_series(greatest(first_place_of_job, place - 10), place - 1)) as earlier_place
        from run_order
        where place > first_place_of_job
    ) r on r.earlier_place = e.place
    group by r.place
)

select o.run_id, o.job, o.started_at, o.is_partly_billed, coalesce(e.runs, 0) as earlier_runs, e.mean_cost as earlier_mean_cost
from run_order o
left join earlier e on e.place = o.place
