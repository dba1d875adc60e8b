-- One row is a daily amount that is known in advance for a team, with the teams under it, or under '' for the company.
-- Besides the kinds of `commitment_outlook`, there are `approved`, and `approved_lately` for what approvals added to the pace.

with own as (
    select kind, team, first_day, end_day, daily_cost, 0::double as daily_gpu_hours from commitment_outlook
    union all
    select 'approved', team, first_day, end_day, cost / (end_day - first_day), gpu_hours / (end_day - first_day)
    from (select *, starts_at / days(1) as first_day, (ends_at - 1) / days(1) + 1 as end_day from open_approvals)
    union all
    select 'approved_lately', d.team, 0, end_of_time(), d.cost::double / (w.today - w.first_day), d.gpu_hours / (w.today - w.first_day)
    from forecast_window w
    join approval_days d on d.approval_id is not null and day_number(d.day) between w.first_day and w.today - 1
)

select case when by_team then coalesce(t.ancestor, o.team) else '' end as team, kind, first_day, end_day,
    sum(daily_cost) as daily_cost, sum(daily_gpu_hours) as daily_gpu_hours
from own o
left join team_tree t on t.team = o.team
cross join (values (true), (false)) as scopes (by_team)
where by_team or coalesce(t.depth, 0) = 0
group by 1, 2, 3, 4
