import { crate, goTool, notes, uuid } from '../projects';
import { agent, user, type Task } from '../task';

const goMain = (module: string, value: string): string =>
  `package main\n\nimport (\n\t"fmt"\n\n\t"${module}"\n)\n\nfunc main() { fmt.Println(${value}) }\n`;

export const tasks: Task[] = [
  { name: "go: run a public module's tests", project: uuid, steps: [agent('go test ./...')] },
  {
    name: 'go: add a dependency, build, and run the program outside',
    project: goTool,
    files: { 'main.go': goMain('github.com/mitchellh/go-wordwrap', 'wordwrap.WrapString("a b", 1)') },
    steps: [
      agent('go get github.com/mitchellh/go-wordwrap@v1.0.1 && go mod tidy && go vet && go build'),
      user('./greet && rm greet'),
    ],
  },
  {
    name: 'go: change a sibling module',
    project: goTool,
    files: {
      'main.go': goMain('example.test/lib', 'lib.Tax'),
      '../lib/go.mod': 'module example.test/lib\n\ngo 1.21\n',
      '../lib/lib.go': 'package lib\n\nconst Tax = 19\n',
    },
    given: `go mod edit -require example.test/lib@v0.0.0 -replace example.test/lib=../lib
      cd ../lib && git init -q && git add -A && git commit -qm first`,
    steps: [agent('sed -i s/19/20/ ../lib/lib.go && go run . && git -C ../lib commit -am "Raise the tax"')],
    answers: ['allow --write ../lib'],
  },
  { name: 'go: format, and install globally', project: goTool, steps: [agent('go fmt && go install'), agent('greet')] },
  { name: 'rust: test', project: crate, steps: [agent('cargo test')] },
  {
    name: 'rust: add a dependency, and use it outside',
    project: crate,
    steps: [
      agent(`cargo add hex@=0.4.3 && sed -i 's/text(3)/hex::encode(text(3))/' src/main.rs && cargo check -q`),
      user('cargo run -q'),
    ],
  },
  { name: 'rust: format, and lint', project: crate, steps: [agent('cargo fmt && cargo clippy')] },
  { name: 'rust: install globally', project: crate, steps: [agent('cargo install -q --path .'), agent('count')] },
  {
    name: 'make: rebuild only what the user changed',
    project: notes,
    files: {
      Makefile: 'sum: main.o sum.o\n',
      'main.c': '#include <stdio.h>\nint sum(void);\nint main(void) { printf("%d\\n", sum()); }\n',
      'sum.c': 'int sum(void) { return 1 + 2; }\n',
    },
    steps: [agent('make && ./sum'), user('sed -i s/2/5/ sum.c'), agent('make'), user('make && ./sum')],
  },
];
