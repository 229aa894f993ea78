import type { Plan, PlanList } from '../../contract/plan.ts';
import { type Address, addressOf } from '../address.ts';
import { type Child, h } from '../dom.ts';
import { live, type Page } from '../live.ts';
import { statusBadge, tones } from '../parts/badges.ts';
import { heading, pager, rows, tabs } from '../parts/layout.ts';
import { emptyState } from '../parts/states.ts';
import { relativeTime } from '../parts/time.ts';
import { isolated } from '../parts/values.ts';
import type { Session } from '../session.ts';

/** Each plan comes with the receipts of all its steps. */
const pageSize = 20;
const filters = { '': 'All', running: 'Running', waiting: 'Waiting', stopped: 'Stopped', succeeded: 'Succeeded' };

export function plansPage(session: Session, { status = '', cursor }: Address['query']): Page {
  const draw = ({ data, next_cursor }: PlanList): Child => [
    data.length > 0
      ? rows(['Status', 'Key', 'Steps', 'Agent', 'Submitted'], data.map(row))
      : emptyState('plans', 'No plans here', 'A plan is a list of steps that an agent hands over to be run in order.'),
    pager('plans', { status, cursor }, next_cursor),
  ];
  const results = live(() => session.get<PlanList>('plans', { status, cursor, limit: pageSize }), draw);
  const element = h(
    'div.page',
    heading('Plans', 'Steps that run in order, each under its own key.'),
    h('div.toolbar', tabs('plans', 'status', status, filters)),
    results.element,
  );
  return { title: 'Plans', element, refresh: results.refresh };
}

function row({ id, status, key, steps, agent, created_at }: Plan): HTMLElement {
  const done = steps.filter((step) => step.status === 'succeeded').length;
  const marks = steps.map((step) => h(`i.${tones[step.status]}`));
  return h(
    'a.row',
    { href: addressOf(`plans/${id}`) },
    h('span', statusBadge(status)),
    h('strong', isolated(key)),
    h('span.progress', h('span', marks), `${done} of ${steps.length} done`),
    h('span.muted', agent),
    relativeTime(created_at),
  );
}
