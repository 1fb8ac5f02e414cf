-- Every token carries the journal number at which it was issued, and this revocation will get a number
-- above the journal's present head. So a token issued before this call carries less than `before_change`,
-- and one issued after it carries at least as much. After a failover that is true only once
-- `feedgate.adopt_server` has run, which is why the server is checked.
insert into feedgate.revocations (organization, user_id, before_change, before_time)
select $1, $2, position + 1, $3 from feedgate.journal_head where feedgate.check_server($4)
on conflict (organization, user_id) do update
set before_change = greatest(revocations.before_change, excluded.before_change),
    before_time = greatest(revocations.before_time, excluded.before_time)
