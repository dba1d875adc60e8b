-- The items that `gpuledger advise` was asked for, the largest saving first.

select * from advice
where ($team = '' or team = $team or team in (select team from team_tree where ancestor = $team)) and ($lever = '' or lever = $lever)
order by status <> 'advised', monthly_saving desc nulls last, monthly_amount desc nulls last, id
