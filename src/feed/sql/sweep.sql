delete from feedgate.positions
where used_at < now() - case when named then interval '1 year' else interval '30 days' end
