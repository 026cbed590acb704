"""The verdict on a sweep, tried on planted effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import heavystab as hs
from heavystab.studies.networks import trends

RATES = [0.1, 0.2, 0.4, 0.8]
IMAGES = 10_000


def sweep(percents, slope=0.0, seeds=8, rng=0):
    """Each seed has a large effect of its own, which only a paired comparison removes."""
    rng = np.random.default_rng(rng)
    rows = []
    for seed in range(seeds):
        shared = rng.normal()
        for k, (lr, percent) in enumerate(zip(RATES, percents, strict=True)):
            rows.append(
                {"lr": lr, "batch_size": 50, "seed": seed, "status": "converged"}
                | {"alpha_hat": 1.9 + slope * k + 0.1 * shared + 0.005 * rng.normal()}
                | {"test_accuracy": (percent + 3 * shared + 0.1 * rng.normal()) / 100}
                | {"dead_share": rng.random()}
            )
    return pd.DataFrame(rows)


def answers(results):
    return [trend.answer for trend in vars(trends.trends(results, IMAGES)).values()]


def failing(results, rows, status="diverged"):
    results.loc[rows, "status"] = status
    if status == "diverged":
        results.loc[rows, list(trends.MEASURES)] = np.nan
    return results


@pytest.mark.parametrize(
    ("percents", "slope", "expected"),
    [
        ([88, 89, 90, 89], -0.03, ["yes", "yes", "yes"]),
        ([88, 89, 90, 91], -0.03, ["yes", "yes", "no"]),
        ([91, 90, 89, 88], 0.03, ["no", "no", "yes"]),
        ([88, 90, 90, 90], 0, ["not resolved", "yes", "not resolved"]),
    ],
)
def test_planted_trends_are_found(percents, slope, expected):
    assert answers(sweep(percents, slope)) == expected


@pytest.mark.slow
def test_pure_noise_seldom_gets_a_yes():
    trials = 200
    found = np.array([answers(sweep([90] * 4, seeds=4, rng=rng)) for rng in range(trials)])
    assert (found == "yes").sum(axis=0).max() <= stats.binom.isf(1e-4, trials, 0.025)


def test_the_intervals_are_scipys():
    results = sweep([88, 89, 90, 89], -0.03)
    found = trends.trends(results, IMAGES)
    slopes = [
        stats.linregress(np.log2(runs["lr"]), runs["alpha_hat"]).slope
        for _, runs in results.groupby("seed")
    ]
    change = found.alpha_falls.change
    assert (change.low, change.high) == pytest.approx(
        stats.ttest_1samp(slopes, 0).confidence_interval()
    )
    best, first = (results.query(f"lr == {lr}")["test_accuracy"] for lr in (0.4, 0.1))
    change = found.accuracy_rises.change
    assert found.accuracy_rises.rates == (0.1, 0.4)
    assert (change.low, change.high) == pytest.approx(
        stats.ttest_rel(best, first).confidence_interval(1 - 0.05 / 3)
    )


def test_the_summary_counts_every_run_and_averages_those_that_converged():
    results = sweep([88, 89, 90, 89])
    failing(results, (results["lr"] == 0.8) & (results["seed"] > 1))
    failing(results, (results["lr"] == 0.4) & (results["seed"] == 0), "stopped")
    table = trends.summary(results).set_index("lr")
    assert table[["runs", "converged", "diverged", "stopped"]].to_numpy().tolist() == [
        [8, 8, 0, 0],
        [8, 8, 0, 0],
        [8, 7, 0, 1],
        [8, 2, 6, 0],
    ]
    kept = results.query("lr == 0.4 and seed > 0")["dead_share"]
    assert table.loc[0.4, ["dead_share_low", "dead_share_high"]].tolist() == pytest.approx(
        stats.ttest_1samp(kept, 0).confidence_interval()
    )
    assert np.isnan(table.loc[0.8, "alpha_hat_low"]) and table.loc[0.8, "alpha_hat"] > 0


def test_two_survivors_cannot_show_a_fall_and_the_verdict_counts_the_rest():
    results = sweep([88, 89, 90, 80])
    failing(results, (results["lr"] == 0.8) & (results["seed"] > 1))
    assert trends.trends(results, IMAGES).accuracy_then_falls.rates[1] == 0.4
    text = trends.verdict(results, IMAGES)
    assert "Does it then fall? No." in text and "Diverged: 6 of 8 at η = 0.8." in text


def test_the_verdict_says_up_to_which_rate_it_holds_when_the_top_rate_diverges():
    results = sweep([88, 89, 90, 91])
    assert "hold up to η = 0.8," in trends.verdict(results, IMAGES)
    failing(results, results["lr"] == 0.8)
    assert "hold up to η = 0.4," in trends.verdict(results, IMAGES)


def test_a_few_survivors_with_heavy_tails_do_not_decide_the_conclusion():
    results = sweep([88, 90, 50, 50])
    results["alpha_hat"] = np.where(results["lr"] > 0.2, 1.7, 1.95)
    failing(results, (results["lr"] == 0.4) & (results["seed"] >= 2))
    failing(results, (results["lr"] == 0.8) & ~results["seed"].isin([2, 3]))
    assert answers(results.query("seed < 4"))[:2] == ["yes", "yes"]
    assert "These runs do not show" in trends.verdict(results.query("seed < 4"), IMAGES)


def test_tied_counts_give_no_certainty():
    """Each of three seeds gets one more of 200 images right, and has α̂ at its cap."""
    runs = [
        {"seed": seed, "lr": lr, "test_accuracy": (180 + seed + more) / 200}
        for seed in range(3)
        for lr, more in ((0.1, 0), (0.1001, 1))
    ]
    results = pd.DataFrame(runs).assign(status="converged", alpha_hat=2.0)
    found = trends.trends(results, test_images=200)
    assert [trend.answer for trend in vars(found).values()] == ["not resolved"] * 3
    change = found.accuracy_rises.change
    assert (change.low, change.high) == pytest.approx(stats.t.interval(0.95, 2, 0.005, 1 / 200))
    tied = results.assign(test_accuracy=0.9, batch_size=50, dead_share=0.0)
    assert (trends.summary(tied, test_images=200)["test_accuracy_high"] > 0.92).all()


@pytest.mark.parametrize(
    ("percents", "slope", "words"),
    [
        ([88, 89, 90, 91], -0.03, "heavier tails went with higher accuracy."),
        ([88, 89, 90, 89], -0.03, "higher accuracy, but only up to a point."),
        ([91, 90, 89, 88], -0.03, "tails went with lower accuracy."),
        ([90, 90, 90, 90], -0.03, "do not show that heavier tails go with higher accuracy."),
        ([88, 89, 90, 91], 0.03, "do not show that heavier tails go with higher accuracy."),
    ],
)
def test_the_verdict_ends_by_saying_whether_heavier_tails_went_with_accuracy(
    percents, slope, words
):
    assert trends.verdict(sweep(percents, slope), IMAGES).endswith(words)


@pytest.mark.parametrize("case", ["one seed", "one rate", "none converged"])
def test_too_few_runs_give_no_answer_and_a_remedy(case):
    results = sweep([88, 89, 90, 89], -0.03)
    results = {
        "one seed": results.query("seed == 0"),
        "one rate": results.query("lr == 0.1"),
        "none converged": failing(results.copy(), results.index),
    }[case]
    assert answers(results) == ["not resolved"] * 3
    assert "Run more seeds" in trends.verdict(results, IMAGES)


def test_each_batch_size_has_its_own_rows_and_verdict():
    other = sweep([91, 90, 89, 88]).assign(batch_size=100)
    results = pd.concat([sweep([88, 89, 90, 91]), other], ignore_index=True)
    assert len(trends.summary(results)) == 8
    small, large = trends.verdict(results, IMAGES).split("\n\n")
    assert "rise? Yes" in small and "rise? No." in large and "Batches of 100" in large


def test_a_mean_is_written_with_a_margin_only_if_three_seeds_converged():
    rows = [(1, "converged", percent / 100) for percent in (90, 91, 92)]
    rows += [(2, "converged", 0.95), (2, "diverged", np.nan), (3, "diverged", np.nan)]
    runs = pd.DataFrame(rows, columns=["lr", "status", "test_accuracy"])
    means = trends.summary(runs.assign(batch_size=50, alpha_hat=2.0, dead_share=0.0))
    table = trends.means_in_brief(means)
    assert table["converged"] == ["3 of 3", "1 of 2", "0 of 1"]
    assert table["test accuracy (%)"] == ["91.00 ± 2.48", "95.00", "–"]  # 4.303/√3


def own_runs():
    return sweep([88, 89, 90, 89], -0.03)[["lr", "seed", "alpha_hat", "test_accuracy"]]


def test_four_columns_give_the_verdict_the_summary_and_the_figure_of_a_full_table(tmp_path):
    full = sweep([88, 89, 90, 89], -0.03)
    failing(full, (full["lr"] == 0.8) & (full["seed"] > 5))
    runs = full[list(own_runs())].sample(frac=1, random_state=0).set_axis([7] * len(full))
    before = runs.copy()
    found = hs.rate_trends(runs, test_images=IMAGES)
    expected = hs.rate_trends(full.to_dict("records"), test_images=IMAGES)
    assert expected.verdict == trends.verdict(full, IMAGES)
    assert found.verdict == expected.verdict.replace("Batches of 50, with", "With")
    assert "only up to a point" in found.verdict and "Diverged: 2 of 8" in found.verdict
    assert list(found.summary) == list(expected.summary)
    known = found.summary.dropna(axis="columns")
    pd.testing.assert_frame_equal(known, expected.summary[list(known)])
    pd.testing.assert_frame_equal(runs, before)

    found.figure.savefig(tmp_path / "figure.png")
    panels = {ax.get_title(): ax for ax in found.figure.axes}
    assert panels.keys() == {"These runs", "How the runs ended", "η"}
    (means,) = [line for line in panels["These runs"].lines if len(line.get_xdata()) == 4]
    assert means.get_ydata() == pytest.approx(full.groupby("lr")["test_accuracy"].mean())


@pytest.mark.parametrize("rounding", [0, 1e-8])
def test_tied_counts_give_no_certainty_even_if_the_test_set_is_not_known(rounding):
    runs = [
        {"seed": seed, "lr": lr, "test_accuracy": (180 + seed + more) / 200 + seed * rounding}
        for seed in range(3)
        for lr, more in ((0.1, 0), (0.2, 1))
    ]
    runs = pd.DataFrame(runs).assign(alpha_hat=2.0)
    assert hs.rate_trends(runs).verdict == hs.rate_trends(runs, test_images=200).verdict
    assert "rise? Not resolved" in hs.rate_trends(runs).verdict


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("lr", "fast", "a number, but got 'fast'"),
        ("lr", 0, "a positive number"),
        ("seed", None, "a number"),
        ("alpha_hat", [1.9, 2], "a number"),
        ("alpha_hat", np.nan, "a positive number, unless the run failed"),
        ("test_accuracy", "91%", "a number"),
        ("test_accuracy", 91, "a share from 0 to 1"),
        ("test_accuracy", np.nan, "given, unless the run failed"),
        ("batch_size", None, "a positive whole number"),
        ("dead_share", np.inf, "a share"),
        ("status", "done", "one of converged"),
        ("status", None, "one of converged"),
    ],
)
def test_a_bad_value_is_named_with_its_row(name, value, message):
    runs = sweep([88, 89, 90, 89]).to_dict("records")
    runs[5][name] = value
    with pytest.raises(ValueError, match=f"^{name} in row 5 of runs must be {message}"):
        hs.rate_trends(runs)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda runs: runs.drop(columns="seed"), "needs one column named seed, but its columns"),
        (lambda runs: pd.concat([runs, runs["lr"]], axis=1), "needs one column named lr"),
        (lambda runs: pd.concat([runs, runs[5:6]]), "Row 32 .* repeats .* lr = 0.2, seed = 1"),
        (lambda runs: runs[:0], "a row for each run"),
        (lambda runs: "results.csv", "runs must be a DataFrame"),
    ],
)
def test_a_table_of_the_wrong_form_is_refused(spoil, message):
    with pytest.raises(ValueError, match=message):
        hs.rate_trends(spoil(own_runs()))


@pytest.mark.parametrize("first", [2**62, 10**30])
def test_large_seeds_stay_apart(first):
    runs = own_runs()
    large = runs.assign(seed=[first + seed for seed in runs["seed"]])
    assert hs.rate_trends(large).verdict == hs.rate_trends(runs).verdict
