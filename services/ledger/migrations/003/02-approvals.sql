-- Format 001 recorded only who approved a review. The approval is now in `given`, with its time from the trail. Only
-- `states.decision` can hold one: the decision in `intents`, which the feed hashes, is from before any approval.
-- Nothing reviews a success again, so its receipt stays as it was given.
update intentd.states s set decision = jsonb_set(s.decision::jsonb, '{reviews}', (
  select jsonb_agg(case when review->>'approved_by' is null or review ? 'given' then review
    else review || jsonb_build_object('given', jsonb_build_array(jsonb_build_object(
      'by', review->'approved_by', 'name', review->'approved_by', 'person', null, 'issuer', null, 'subject', null,
      'at', to_char(coalesce((
        select max(e.at) from intentd.events e
        where e.intent_id = s.id and e.type = 'approved' and (e.data->'rules')::jsonb ? (review->>'rule')
      ), s.updated_at) at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')))) end order by position)
  from jsonb_array_elements(s.decision::jsonb->'reviews') with ordinality r(review, position)
))::json
where s.status <> 'succeeded' and s.decision::jsonb @? '$.reviews[*] ? (@.approved_by != null && !exists(@.given))';
