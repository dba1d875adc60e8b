-- One row is a set of tags or labels, with the value that it gives each role.

with keys as (
    select role, key, match_key, place from tag_keys
    union all
    -- Launchers, outermost first: a JobSet's pods also bear the name of their inner Job.
    select role, match_key as key, match_key, place from (values
        ('job', 'training_kubeflow_org_job_name', 1),
        ('job', 'jobset_sigs_k8s_io_jobset_name', 2),
        ('job', 'volcano_sh_job_name', 3),
        ('job', 'ray_io_originated_from_cr_name', 4),
        ('job', 'ray_io_cluster', 5),
        ('job', 'skypilot_cluster_name', 6),
        ('job', 'kueue_x_k8s_io_pod_group_name', 7),
        ('job', 'batch_kubernetes_io_job_name', 8),
        ('job', 'job_name', 9),
        ('job', 'aws_eks_workload_name', 10),
        ('kubeflow', 'training_kubeflow_org_job_name', 1),
        ('kubeflow', 'jobset_sigs_k8s_io_jobset_name', 2),
        ('namespace', 'aws_eks_namespace', 1)
    ) as known (role, match_key, place)
),

candidates as (
    select
        t.tag_set_id,
        k.role,
        case k.role
            when 'team' then coalesce(n.team, lower(trim(t.value)))
            when 'workload' then w.workload
            else trim(t.value)
        end as value,
        -- Of two spellings on one resource, the one in the settings wins.
        k.place * 2 + case when t.key = k.key then 0 else 1 end as place
    from tags t
    join keys k on k.match_key = t.match_key
    left join team_claims n on n.kind = 'name' and n.value = lower(trim(t.value))
    left join workload_names w on w.written = lower(trim(t.value))
),

chosen as (
    select tag_set_id, role, first_value(value order by place, value) as value
    from candidates
    where value is not null
    group by tag_set_id, role
)

select
    tag_set_id,
    max(case when role = 'team' then value end) as team,
    max(case when role = 'project' then value end) as project,
    max(case when role = 'workload' then value end) as workload,
    max(case when role = 'run' then value end) as run,
    max(case when role = 'owner' then value end) as owner,
    max(case when role = 'job' then value end) as job,
    max(case when role = 'namespace' then value end) as namespace,
    bool_or(role = 'kubeflow') as is_kubeflow
from chosen
group by tag_set_id
