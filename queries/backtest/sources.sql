-- One row is a source, as far as it had come. Past outages are not recorded, so only one that still lasts shows.

select kind, name, case when newest_at > $until then $until else newest_at end as newest_at from published_sources
