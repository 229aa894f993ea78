import { expect, test } from 'vitest';
import { classOfTool } from '../../services/contract/tool-class.ts';
import { later, namesIn, tuned } from './tool-names.ts';

const outwardAmong = (names) => names.filter((name) => classOfTool(name) === 'outward');
const ordinaryAmong = (names) => names.filter((name) => classOfTool(name) === 'ordinary');

test('everyday work is ordinary, however its name is written', () => {
  const names = `git_checkout git_commit git_add run_tests run_command edit_file write_file move_file delete_entities
    browser_click browser_type browser_navigate write_query read_query migrate purge build gitCheckout git.checkout
    RUN-TESTS executeSQLQuery s3ListBuckets shop_get_order find_and_replace browser_navigate_forward delete_emails
    mkdir grep glob apply_diff`;
  expect(outwardAmong(names.split(/\s+/))).toEqual([]);
});

test('what mails, pays or publishes is outward, whatever stands beside it, and so is what has no known word', () => {
  const names = `add_issue_comment place_order checkout start_checkout run_payments add_replies execute_trade write_email
    issue_write search_and_book getOrCreateCustomer list_send query_and_pay run_workflow git_publish add_funds
    update_and_send_invoice HTTPPost frobnicate 送金 42`;
  expect(ordinaryAmong([...names.split(/\s+/), ''])).toEqual([]);
});

test("a provider's key at any depth of the schema makes a tool outward", () => {
  const taking = (name) => ({ properties: { [name]: { type: 'string' } } });
  const nested = { properties: { rows: { items: { anyOf: [taking('ClientToken')] } } } };
  for (const schema of [taking('idempotency_key'), nested, { $defs: { row: taking('requestId') } }])
    expect(classOfTool('update_row', schema)).toBe('outward');
  expect(classOfTool('update_row', taking('token'))).toBe('ordinary');
});

test("of public servers' tools, few are asked about in vain, and two outward ones are missed", () => {
  const labelled = (label) => [...namesIn(tuned, label), ...namesIn(later, label)];
  expect(ordinaryAmong(labelled('outward'))).toEqual(['add_route', 'weave_run_model']);
  expect(outwardAmong(labelled('ordinary')).length / labelled('ordinary').length).toBeLessThan(0.15);
});
