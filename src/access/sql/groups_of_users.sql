-- One row for each user $2[i] of the organization $1[i], with the groups in byte order.
select place, (select position from feedgate.journal_head limit 1) as journal_number, stored.*
from unnest($1::text[], $2::text[]) with ordinality wanted (organization, user_id, place), lateral (
  select coalesce(array_agg(group_id order by group_id), '{}') as groups,
         coalesce(array_agg(added_after order by group_id), '{}') as added_after
  from feedgate.members m where m.organization = wanted.organization and m.user_id = wanted.user_id) stored
where feedgate.check_server($3)
