-- One row is an attempt of a run in the ledger, with how much of its time the bill has.

select
    a.*,
    greatest(least(a.started_at + a.seconds, to_unixtime(r.last_billed_at)) - greatest(a.started_at, to_unixtime(r.first_billed_at)), 0)
        as billed_seconds,
    greatest(a.started_at + a.seconds - to_unixtime(r.last_billed_at), 0) as unbilled_seconds,
    a.has_failed or a.was_preempted or a.lost_a_node as is_cut_short
from runs r
join attempts a on a.run_id = r.run_id
