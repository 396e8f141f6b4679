name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '17 3 * * 1'

permissions:
  contents: read

jobs:
  # The runner's user is an ordinary one, and Ubuntu 24.04 restricts user namespaces.
  ubuntu:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      - name: Without the AppArmor profile, nothing runs and the fix is named
        run: |
          status=0
          npm start -- true 2>refusal.txt || status=$?
          cat refusal.txt
          test "$status" = 125 && grep -q apparmor_parser refusal.txt
          rm refusal.txt
      - uses: ./.github/actions/allow-bubblewrap
      - run: npm start -- uname -r
      - run: bash .ci/run
        if: github.event_name != 'schedule'
      - name: Once a week, the slow files too, and the whole conformance suite as both users
        run: npm run test:all
        if: github.event_name == 'schedule'

  desktop:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      - run: bash scripts/setup.sh run && npm run release
      - uses: ./.github/actions/allow-bubblewrap
      - name: The extension-host suite, in desktop VS Code
        run: xvfb-run -a npx vitest run --configLoader native --project browser test/browser/editor-host.test.ts
        env:
          BULKHEAD_TEST_DESKTOP: '1'

  firecracker:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      RELEASE: v1.16.1
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      - run: bash scripts/setup.sh test && sudo apt-get install -y mmdebstrap debian-archive-keyring qemu-system-x86
      - name: Download a Firecracker release
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          name="firecracker-$RELEASE-x86_64.tgz"
          gh release download "$RELEASE" --repo firecracker-microvm/firecracker --pattern "$name*"
          sha256sum --check "$name.sha256.txt"
          tar -xzf "$name" --strip-components 1
          for program in firecracker jailer; do mv "$program-$RELEASE-x86_64" "$program"; done
      - run: test -e /dev/kvm && npm run test:microvm
        env:
          FIRECRACKER: ${{ runner.temp }}/firecracker

  macos:
    runs-on: macos-14
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      - run: bash scripts/setup.sh run && npm run release
      - name: With no engine, nothing runs and the cause is named
        run: |
          status=0
          node dist/cli.js run true 2>refusal.txt || status=$?
          cat refusal.txt
          test "$status" = 125 && grep -q 'Docker is not running' refusal.txt
      - uses: actions/upload-artifact@v4
        with:
          name: bulkhead.vsix
          path: out/bulkhead.vsix
