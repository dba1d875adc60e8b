-- One row is a source, with the age of its newest data, its last error and the fix. Those with a fault come first.

with judged as (
    select s.*, case when last_error is not null then 'failing' when a.key is not null then 'stale' else 'ok' end as condition
    from sources s
    left join (select distinct key from alerts where rule = 'stale-source' and resolved_at is null) a on a.key = s.kind || '/' || s.name
)

select name as source, kind, condition, case when newest_at is not null then greatest($now::bigint - to_unixtime(newest_at), 0) end as age_seconds,
    last_attempt_at as last_attempt, last_error,
    case
        when condition = 'failing' then 'Correct what the error names, check it with `gpuledger doctor`, and run the job again.'
        when condition = 'ok' then null
        when kind = 'bill' then 'Check that the export is still delivered to this place.'
        when kind = 'telemetry' then 'Check that the exporter runs, and that it is still scraped or logged.'
        when kind = 'jobs' then 'Check that the scheduler''s records are still exported.'
        else 'Check that whatever writes it still runs.'
    end as what_to_do
from judged
order by condition = 'ok', condition, kind, name
