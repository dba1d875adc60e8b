-- One row is a row of team_costs before the replayed moment.

select * from published_team_costs where day < $until
