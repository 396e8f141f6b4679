import { script, six } from '../projects';
import { agent, SYNC_PACKAGES, user, type Task } from '../task';

export const tasks: Task[] = [
  {
    name: "python: run a public package's tests",
    project: six,
    // These need modules that many builds of Python lack.
    steps: [agent(`. .venv/bin/activate && pytest -q -k 'not move_items'`)],
  },
  {
    name: 'python: make an environment with pip, and use it outside',
    project: script,
    given: 'rm -r .venv',
    steps: [
      agent('python3 -m venv .venv && .venv/bin/pip install -r requirements.txt'),
      user('.venv/bin/python report.py'),
    ],
    answers: [SYNC_PACKAGES],
  },
  {
    name: 'python: add a dependency with uv, and use it outside',
    project: script,
    steps: [agent('uv add idna==3.10'), user(`.venv/bin/python -c 'import idna; print(idna.__version__)'`)],
    answers: [SYNC_PACKAGES],
  },
  {
    name: 'python: install a formatter globally, and run it',
    project: script,
    steps: [agent('uv tool install autopep8==2.3.1'), agent('autopep8 --in-place report.py')],
  },
  {
    name: 'python: build a wheel',
    project: six,
    steps: [agent('SOURCE_DATE_EPOCH=1700000000 uv build -q --wheel'), user('python3 -m zipfile -l dist/*.whl')],
  },
];
