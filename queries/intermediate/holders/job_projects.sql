-- One row is a job that names no project itself, with the one that its comment, wckey, name or account gives it.

with candidates as (
    select j.holder_id, s.place, j.attempt_id, label_value(j.labels, s.pattern) as project
    from project_sources s
    join job_holders j on s.kind = 'label' and j.labels is not null and j.project is null
    union all
    select j.holder_id, s.place, j.attempt_id, case when s.kind = 'name' then s.project else j.account end
    from project_sources s
    join job_holders j on j.project is null and (s.kind = 'account' or s.kind = 'name' and lower(j.job_name) like s.pattern)
)

select holder_id, first_value(project order by place, attempt_id) as project from candidates where project is not null group by holder_id
