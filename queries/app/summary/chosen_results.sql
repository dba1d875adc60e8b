-- One row is a team's advice in a quarter: what it promised, and what it saved. An item that was dismissed, and not acted on,
-- promises nothing. Advice for the whole company has no team.

select quarter, team, count(*) as items, count(changed_at) as acted_on, sum(promised) as promised, sum(realized) as realized
from realized_savings r
left join dismissals d on d.advice_id = r.id
where (d.advice_id is null or changed_at is not null)
    and ($team = '' or team = $team or team in (select team from team_tree where ancestor = $team)) and ($lever = '' or lever = $lever)
group by quarter, team
order by quarter, realized desc nulls last, team
