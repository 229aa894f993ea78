// Tools of public MCP servers, by the server's name. The names are their makers', read from their documentation and
// from configurations that list them. The classes are model-labelled: outward means that a second identical call mails,
// pays, publishes or leaves a second record at a provider. Most plain reads are left out, since they are easy.

/** The word lists were written with these in view. */
export const tuned = {
  'modelcontextprotocol/servers: filesystem, memory, git, sqlite': {
    ordinary: `write_file edit_file move_file create_directory read_text_file directory_tree add_observations delete_entities
      delete_observations delete_relations git_checkout git_commit git_add git_reset git_init git_status git_log
      git_create_branch write_query read_query describe_table append_insight create_table`,
    outward: 'create_entities create_relations',
  },
  'Microsoft Playwright': {
    ordinary: `browser_click browser_type browser_navigate browser_navigate_back browser_navigate_forward browser_close
      browser_resize browser_handle_dialog browser_evaluate browser_file_upload browser_install browser_press_key
      browser_drag browser_hover browser_select_option browser_fill_form browser_tabs browser_wait_for browser_run_code`,
  },
  'Desktop Commander, and shells': {
    ordinary: `start_process interact_with_process force_terminate kill_process edit_block read_process_output run_command
      send_keys executeCode`,
    outward: 'give_feedback_to_desktop_commander',
  },
  GitHub: {
    ordinary: `update_issue update_pull_request update_gist delete_file delete_branch merge_pull_request cancel_workflow_run
      update_pull_request_branch get_issue_comments`,
    outward: `add_issue_comment create_issue create_pull_request create_or_update_file create_repository fork_repository
      push_files create_gist add_comment_to_pending_review submit_pending_pull_request_review request_copilot_review
      add_reply_to_pull_request_comment pull_request_review_write actions_run_trigger assign_copilot_to_issue`,
  },
  Slack: {
    ordinary: 'slack_add_reaction slack_update_canvas slack_get_thread_replies',
    outward: 'slack_post_message slack_reply_to_thread slack_send_message slack_schedule_message slack_create_canvas',
  },
  Stripe: {
    ordinary: 'list_payment_intents retrieve_balance cancel_subscription list_refunds',
    outward: 'create_refund create_invoice create_invoice_item finalize_invoice create_payment_link create_customer',
  },
  Notion: {
    ordinary: 'notion-update-page notion-move-pages notion-fetch notion-get-comments notion-delete-comment',
    outward: 'notion-create-pages notion-create-comment notion-duplicate-page notion-create-database',
  },
  Linear: {
    ordinary: 'delete_attachment resolve_diff_thread update_project',
    outward: 'save_issue save_comment save_document create_attachment share_issue submit_diff_review',
  },
  Atlassian: {
    ordinary: 'editJiraIssue transitionJiraIssue updateConfluencePage',
    outward: 'createJiraIssue addCommentToJiraIssue addWorklogToJiraIssue createConfluenceFooterComment',
  },
  'Gmail and Google Calendar': {
    ordinary: 'trash_message label_thread update_message_labels mark_message_spam delete_event update_event',
    outward: 'send_message create_draft reply forward create_event respond_to_event',
  },
};

/** These were collected after the word lists had been written. */
export const later = {
  Vercel: {
    ordinary: `activate_kms_signing_key add_project_domain assign_alias cancel_deployment change_toolbar_thread_resolve_status
      delete_drive delete_sandbox delete_session_snapshot edit_project_env edit_route edit_toolbar_message
      extend_session_timeout invalidate_by_tags kill_session_command patch_edge_config_items pause_project
      put_firewall_config replace_domain_dns_records restore_redirects revoke_kms_signing_key run_session_command
      stage_routes stop_session test_drain unpause_project update_flag update_project update_rolling_release_config
      upload_file upsert_connector_project_connection verify_project_domain write_session_files get_purchase_quote
      list_billing_charges get_domain_order`,
    outward: `accept_project_transfer_request add_route approve_rolling_release_stage buy_domain complete_rolling_release
      create_deployment create_or_transfer_domain create_project create_record create_sdk_key get_or_create_drive
      issue_cert record_events reply_to_toolbar_thread request_promote request_rollback rerequest_check
      retry_vercel_ci_invocation start_rolling_release submit_feedback`,
  },
  Figma: {
    ordinary: 'add_code_connect_map download_assets export_video update_shader weave_cancel_tool_run use_figma',
    outward: 'create_new_file generate_diagram generate_image send_code_to_figma upload_assets weave_run_model',
  },
  Supabase: {
    ordinary: `apply_migration execute_sql generate_typescript_types delete_branch merge_branch reset_branch rebase_branch
      pause_project restore_project confirm_cost`,
    outward: 'create_branch deploy_edge_function',
  },
  Serena: {
    ordinary: `create_text_file replace_regex replace_symbol_body insert_after_symbol write_memory delete_memory
      activate_project switch_modes onboarding rename_symbol safe_delete_symbol execute_shell_command
      restart_language_server`,
  },
  'Chrome DevTools': {
    ordinary: `evaluate_script fill fill_form handle_dialog hover navigate_page new_page performance_start_trace press_key
      resize_page select_page take_screenshot wait_for drag emulate type_text lighthouse_audit`,
  },
  PayPal: {
    ordinary: 'cancel_sent_invoice generate_invoice_qr_code get_order get_refund',
    outward: 'send_invoice send_invoice_reminder create_order pay_order accept_dispute_claim create_shipment_tracking',
  },
  'Alpaca, and other servers for its API': {
    ordinary: 'cancel_order alpaca-cancelOrders alpaca-getOrders',
    outward: `place_stock_order place_stop_order place_bracket_order alpaca-createOrder alpaca-replaceOrder
      alpaca-closePosition alpaca-exerciseOption alpaca-createWatchlist`,
  },
};

export const namesIn = (servers, label) =>
  Object.values(servers).flatMap((tools) => tools[label]?.trim().split(/\s+/) ?? []);
