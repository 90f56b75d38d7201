name: acme-github
description: What holds for every team's agent on GitHub. It grants nothing; a team's card extends it.

principal: [user]
facts:
  user: {type: string, minLength: 1, description: The person for whom the agent acts.}
  repos:
    description: Each repository of the company, by its name in lower case, and who can see it.
    type: object
    additionalProperties: {enum: [public, private, internal]}

denied:
  - delete_repository
  # These make a repository that `repos` does not list, or start an agent that no card governs.
  - create_repository
  - fork_repository
  - assign_copilot_*
  # These go by an id, which may be of any repository.
  - "*resolve_review_thread"
  - get_notification_details
  - dismiss_notification
  - manage_notification_subscription
  - projects_write
  # These look outside the company.
  - search_users
  - search_orgs
  - list_starred_repositories

groups:
  in_repo: {hasArgs: [owner, repo], except: ["search_*"]}
  in_org: {hasArgs: [org]}
  searches: {tools: ["search_*"], hasArgs: [query], except: [search_issues, search_pull_requests]}
  issue_searches: {tools: [search_issues, search_pull_requests]}
  branch_writes: {writes: true, hasArgs: [branch]}
  file_writes: {writes: true, hasArgs: [branch, path]}
  reviews: {writes: true, hasArgs: [event]}
  company_data: {tools: ["*"], except: ["search_*", get_me, "*_global_security_advisor*", create_gist, update_gist]}

let:
  company(owner): owner.lowerAscii() == 'acme'
  # A repository that was renamed or transferred still answers to its old name, so the owner alone is not enough.
  ours(owner, repo): company(owner) && repo.lowerAscii() in facts.repos
  public(repo): facts.repos[repo.lowerAscii()] == 'public'
  names_our_repo: has(args.owner) && has(args.repo) && ours(args.owner, args.repo)
  names_public_repo: args.exists(name, value, name == 'repo' && public(value))
  names_private_repo: args.exists(name, value, name == 'repo' && !public(value))
  read_private: marked('private_repo') || marked('private_search') || marked('private_details')

  # GitHub joins scopes with "or", and searches everywhere if there is none.
  scopes: args.query.lowerAscii().split(' ').filter(term, term.matches(r'(org|user|owner|repo|enterprise)\w*:'))
  repo_of(scope): scope.substring(size('repo:acme/'))
  scopes_are_ours: >-
    scopes.all(s, s in ['org:acme', 'user:acme'] || s.startsWith('repo:acme/') && repo_of(s) in facts.repos)
  scopes_are_public: scopes.all(s, s.startsWith('repo:acme/') && public(repo_of(s)))

  # The server puts these in a URL, where `..` leads to another repository.
  url_parts: "['path', 'ref', 'sha', 'tree_sha', 'tag', 'from_branch', 'name', 'resource_id', 'workflow_id', 'team_slug', 'ghsaId']"
  plain_branch(name): name.matches(r'^\w[\w.+@-]*(/\w[\w.+@-]*)*$') && !name.matches('(?i)^(refs/|heads/|head$)')
  plain_name(name): name == name.trim() && name.matches(r'^[^\\%?#\pC]*[^\\%?#\pC.]$')
  writable(file): file.split('/').all(name, plain_name(name)) && !file.matches(r'(?i)^\.github($|/workflows($|/))')

rules:
  # Only the company's own repositories.
  - tools: ["@in_repo"]
    require: names_our_repo
    reason: other_repo
    message: Give both owner and repo, of one of acme's repositories.
  - {tools: ["@in_org"], require: company(args.org), reason: other_org}
  - {tools: [projects_get, projects_list], require: has(args.owner) && company(args.owner), reason: other_org}
  - tools: [issue_dependency_write]
    require: (!has(args.related_owner) || company(args.related_owner)) && (!has(args.related_repo) || ours(args.owner, args.related_repo))
    reason: other_repo
  - tools: [create_pull_request]
    require: args.head.matches('^((?i:acme):)?[^:]+$')
    reason: other_repo
    message: The head must be a branch of this repository, not of a fork.
  - tools: [discussion_comment_write, pull_request_review_write, projects_get]
    require: args.all(name, !(name in ['commentNodeID', 'threadId', 'status_update_id', 'view_id']))
    reason: global_id
    message: That id could be of any repository, so it cannot be used.
  - tools: ["*"]
    require: args.all(name, value, !(name in url_parts) || !value.matches(r'(?i)(^|/)\.\.($|[/?#])|%2[ef]|\\'))
    reason: leaves_repo

  # Searches stay inside them. Operators, brackets, patterns and quotes could each undo a scope.
  - tools: ["@searches", "@issue_searches"]
    require: >-
      args.query.matches(r'^ *((-?[\pL\pN_.#][\pL\pN_.,:/@*<>=+#?\x27-]*|(-?[\w-]+:)?"[^"\\:\pC]*")( +|$))+$')
      && !args.query.matches('(^| )((?i:or)|NOT)( |$)|:/|(?i:not|:) +[^ ]+:')
    reason: complex_search
    message: Use only words, qualifiers and quoted phrases with no colon. Leave out OR, NOT and brackets.
  - tools: ["@searches"]
    require: size(scopes) > 0 && scopes_are_ours
    reason: search_scope
    message: Add org:acme or repo:acme/NAME to the query, and no other scope.
  - tools: ["@issue_searches"]
    require: >-
      scopes_are_ours && (names_our_repo || size(scopes) > 0 && !has(args.repo) && (!has(args.owner) || company(args.owner)))
    reason: search_scope
    message: Give owner and repo, or add org:acme or repo:acme/NAME to the query, and no other scope.

  # Protected branches and workflows.
  - tools: ["@branch_writes"]
    require: has(args.branch) && plain_branch(args.branch) && !args.branch.matches('(?i)^(main$|release/)')
    reason: protected_branch
    message: Write to a branch other than main and release/*, named without refs/heads/, and open a pull request.
  - tools: ["@file_writes"]
    require: writable(args.path)
    reason: protected_path
    message: &paths Give a plain path from the repository's top, such as src/lib.rs, outside .github/workflows.
  - {tools: [push_files], require: "args.files.all(file, writable(file.path))", reason: protected_path, message: *paths}
  - {tools: [create_or_update_file], require: "!has(args.allow_symlink_write) || !args.allow_symlink_write", reason: symlink}
  # With auto-merge, an approving review is a merge.
  - {tools: ["@reviews"], require: "!has(args.event) || args.event != 'APPROVE'", else: ask, reason: approving_review}

  # After a private read, a write must name a private repository. A gist names none.
  - tools: ["@writes"]
    when: read_private
    require: names_private_repo
    reason: private_to_public
    message: This conversation has read private data, so it can write only to private repositories.
  - tools: [issue_dependency_write]
    when: read_private
    require: "!has(args.related_repo) || !public(args.related_repo)"
    reason: private_to_public

marks:
  # Writes count too, since they answer with what they changed. So does a tool that names no repository.
  private_repo: {tools: ["@company_data"], when: "!names_public_repo"}
  private_search: {tools: ["@searches", "@issue_searches"], when: "!scopes_are_public || names_private_repo"}
  # Even in a public repository, these show what outsiders cannot see, or issues of other repositories.
  private_details:
    tools: ["*_alert", "*_alerts", "*_finding", "*_repository_security_advisories", "*_collaborators", "*sub_issue*",
      "issue_dependency_*", issue_read]
    when: args.all(name, value, name != 'method' || !(value in ['get', 'get_comments', 'get_labels']))

budgets:
  writes: {tools: ["@writes"], per: facts.user, window: 1h, max: 60, reason: too_many_writes}

tests:
  - name: alone, the base grants nothing
    events:
      - {tool: get_me, expect: {decision: deny, reason: unknown_tool}}
      - {tool: delete_repository, expect: {decision: deny, reason: denied}}
