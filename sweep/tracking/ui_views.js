// Gives each sweep its leaderboard. This runs in MLflow's page, before MLflow's own scripts.
//
// MLflow keeps an experiment's view in the browser's storage. When it first looks there, the
// sweep's view is fetched and stored. So a sweep costs nothing until it is opened, and one that
// began after the UI did has its view too.
(() => {
  const VIEW_KEY = /^MLflowLocalStorage-1\.1-ExperimentPage-\["(\d+)"\]-ReactComponentState$/;
  const getItem = Storage.prototype.getItem;
  const fetched = new Set();

  function storeView(key, experimentId) {
    const request = new XMLHttpRequest();
    request.open("GET", `/sweep-views/${experimentId}`, false); // MLflow cannot await `getItem`
    request.send();
    if (request.status !== 200) return; // the experiment is no sweep, or a damaged one

    // Only what has changed since the last fetch is replaced, such as the best trials after a
    // resume. So the columns and charts that the user has chosen stay.
    const lastKey = `sweep.view.${experimentId}`;
    const stored = (name) => JSON.parse(getItem.call(localStorage, name) ?? "{}");
    const fresh = JSON.parse(request.responseText);
    const isSameSweep = stored(lastKey).sweepId === fresh.sweepId;
    const last = isSameSweep ? stored(lastKey).state : {};
    const own = isSameSweep ? stored(key) : {};
    for (const [name, value] of Object.entries(fresh.state)) {
      const hasChanged = JSON.stringify(value) !== JSON.stringify(last[name]);
      if (hasChanged || !(name in own)) own[name] = value;
    }
    localStorage.setItem(key, JSON.stringify(own));
    localStorage.setItem(lastKey, request.responseText);
  }

  Storage.prototype.getItem = function (key) {
    const experimentId = VIEW_KEY.exec(key)?.[1];
    if (experimentId && this === localStorage && !fetched.has(experimentId)) {
      fetched.add(experimentId);
      storeView(key, experimentId);
    }
    return getItem.call(this, key);
  };
})();
