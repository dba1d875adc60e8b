-- One row is a part that a rule takes: the first ownership rule that it meets, and then the first sharing rule.

with matches as (
    select m.part_id, m.rule_id, r.kind, t.team as wanted_team, p.team
    from rule_matches m
    join rules r on r.rule_id = m.rule_id
    join owned_parts p on p.part_id = m.part_id
    left join rule_teams t on t.rule_id = m.rule_id
),

moved as (
    select part_id, min(case when kind = 'ownership' and team = coalesce(wanted_team, team) then rule_id end) as rule_id
    from matches
    group by part_id
)

select
    moved.part_id,
    min(o.team) as team,
    min(o.name) as rule_name,
    min(case when m.kind = 'shared' and (m.wanted_team is null or m.wanted_team = coalesce(o.team, m.team)) then m.rule_id end)
        as shared_rule_id
from moved
join matches m on m.part_id = moved.part_id
left join rules o on o.rule_id = moved.rule_id
group by moved.part_id
