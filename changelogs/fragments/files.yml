---
breaking_changes:
  - >-
    batch - A file that is not UTF-8 and has no byte-order mark is refused, where a table was read as Windows-1252 and
    a bad line of JSONL was set aside. Give ``--encoding cp1252`` for such a table. An interrupted batch then resumes.
  - >-
    batch - CSV and TSV output begins with a byte-order mark, CSV has every cell in quotes, and a cell that a
    spreadsheet would run as a formula has an apostrophe in front. Read it as ``utf-8-sig``, or write JSONL or Parquet
    for the exact text.
  - batch - The output has one more column, ``finish_reason``. Read the columns by name.
  - >-
    batch - A quoted cell whose lines look like rows refuses the file. Give ``--quotes csv`` if it is one cell, or
    ``--quotes text`` if they are rows.
  - >-
    A run is refused if a misnamed or hidden file of ``rackrail_`` settings did not load, if a setting or a host is
    given twice in a file, or if Ansible skips a key of the inventory. Run ``rackrail plan --offline``, and mend the
    lines that it names. End a file's name in ``.bak`` to put it aside.
  - >-
    An empty ``--limit``, a name in it that matches nothing, and an unknown tag given to ``rackrail`` are refused. Take
    them out of scripts.
  - >-
    doctor - ``--log`` ends with status 2 for an empty or binary file, a tar archive and a journal's export. Unpack an
    archive, and give a journal as the text that ``journalctl`` prints.
security_fixes:
  - batch - An answer or an echoed cell could run as a formula when the CSV output was opened in a spreadsheet.
bugfixes:
  - batch - A stray quote no longer merges prompts in silence, and a TSV prompt that begins with a quotation is taken as typed.
  - batch - A line of Ray's log that lands beside a progress line no longer ends the command in a traceback.
  - batch - Deeply nested JSON is set aside with its reason, and no longer ends in a traceback.
  - Bad YAML in ``group_vars``, ``host_vars`` or ``-e @FILE`` is reported with its file and line. So is a setting that is refused.
  - doctor - The errors of a service that has been removed no longer count against the cluster.
  - Every verb works under a locale that is not UTF-8.
minor_changes:
  - batch - Answers that were cut off are marked, and counted as ``cut_off`` in the summary.
  - batch - A message's ``content`` may be OpenAI's list of text parts, and a table may have a title above its header.
