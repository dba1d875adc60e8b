-- One row is a ledger row of what is being explained. The other queries here read it as `subject`.

select *
from ledger
where billing_period like $month
    and ($kind = 'run' and run_id = $name or $kind = 'resource' and resource_id = $name
        or $kind = 'team' and (team = $name or team in (select team from team_tree where ancestor = $name)))
