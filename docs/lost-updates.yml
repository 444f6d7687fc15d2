# A GitHub Actions workflow that gates an agent. It has not been run. baseline/ is an earlier --out.
on: pull_request
jobs:
  lost-updates:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install "git+$LOST_UPDATE_REPO"    # the URL that you cloned this project from
      - run: >
          lost-update eval 'prod=cmd:python agent.py {instruction}' --tiers T1,T2,T3 --out today
          --max-lost-updates 0 --baseline baseline --junit today/junit.xml
      - if: always()
        run: lost-update report today baseline --against prod
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: lost-updates, path: today}
