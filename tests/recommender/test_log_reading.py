"""Logs as they are exported."""

import numpy as np
import pandas as pd
import pytest

from knncli import recommend

SHOP = "sku,name\nA,Tent\nB,Stove\nC,Kettle\nD,Lamp\n"


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ("videos.csv Kittens --ratings views.csv", "Taxes"),
        ("invoices.csv --log --user bob", "B"),
        ("shop-export.csv --log Tent", "Stove"),
        ("items.csv Tent --ratings returns.csv", "Kettle"),
        ("items.csv Tent --ratings guests.csv", "Stove"),
        ("items.csv Tent --ratings typo.csv", "Stove"),
        ("items.csv Tent --ratings plays.txt", "Stove"),
        ("items.csv Tent --ratings votes.csv", "Kettle"),
        ("films.csv ash --ratings film-ratings.csv", "Bay"),
        ("headerless-items.txt heat --ratings headerless-ratings.txt", "Up (2009)"),
    ],
)
def test_known_cases(knn, shared, monkeypatch, command, first):
    monkeypatch.chdir(shared.parent / "cases" / "recommend")
    run = knn("recommend", *command.split())
    assert run.rows[0]["title"] == first and run.numbers("score")[0] > 0
    assert ("warning:" in run.err) == ("typo" in command)


def backed(run):
    return [row["title"] for row in run.rows if float(row["score"])]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("rating", 5, 1),
        ("Score (out of 10)", 9, 4),
        ("review_score", 95, 30),
        ("vote", 1, -1),
        ("liked", 1, 0),
        ("Thumbs", "Thumbs Up", "thumbs_down"),
        ("feedback", "TRUE", "FALSE"),
    ],
)
def test_a_low_rating_of_any_kind_is_no_liking(knn, save, header, good, bad):
    rows = [f"{user},A,{good}\n{user},B,{bad}\n" for user in "uvw"] + [f"u,C,{good}\n"]
    log = save(f"user,item,{header}\n" + "".join(rows), "log.csv")
    assert backed(knn("recommend", save(SHOP), "Tent", "--ratings", log)) == ["Kettle"]


@pytest.mark.parametrize("header", ["user,item,plays\n", "user,item,rating\n", "user,item,qty\n", ""])
def test_a_small_count_is_still_a_liking(knn, save, header):
    rows = "u,A,900\nu,B,2\nv,A,3\nv,B,1\nw,A,40\nw,C,700\nx,D,500\ny,D,1\n"
    run = knn("recommend", save(SHOP), "Tent", "--ratings", save(header + rows, "log.csv"))
    assert set(backed(run)) == {"Stove", "Kettle"} and "warning" not in run.err


@pytest.mark.parametrize(("rows", "stray"), [(8, 55), (8, -99), (900, 55), (900, 7)])
def test_one_stray_rating_is_named_and_changes_no_other(knn, save, rows, stray):
    random = np.random.default_rng(0)
    lines = [
        f"u{row // 3},{'ABC'[row % 3]},{5 if row < 3 else random.integers(1, 6)}\n" for row in range(rows)
    ]
    clean, dirty = (
        knn("recommend", save("user,item,rating\n" + "".join(lines) + more), "--log", "A")
        for more in ("", f"z,D,{stray}\n")
    )
    assert clean.rows == dirty.rows and "warning" not in clean.err
    assert f"warning: rating runs up to 5, but 1 row has {stray}" in dirty.err


def test_a_return_cancels_only_as_much_as_it_returns(knn, save):
    log = save("customer,sku,quantity\nu,A,1\nu,B,3\nu,B,-1\nu,C,2\nu,C,-2\nv,A,1\nv,C,1\nv,D,1\n")
    assert knn("recommend", log, "--log", "B").column("title") == ["A"]
    assert knn("recommend", log, "--log", "--user", "u").column("title") == ["D"]


def test_a_return_that_names_no_customer_is_no_basket(knn, save):
    run = knn("recommend", save("order_id,sku,quantity\n1,A,1\n1,B,1\n2,B,-1\n"), "--log", "A")
    assert "2 purchases in 1 basket (" in run.err and "left out 1 row returned by an unknown" in run.err


def test_every_lost_row_is_counted_under_its_cause(knn, save):
    log = (
        "order_id,customer_id,sku,quantity\n1,7.0,A,1\n1,,B,1\n2,,A,1\n2,NULL,C,1\n"
        "3,7,,1\n4,8,Z,1\n4,8,Z,2\n,,A,1\n5,,A,-1\n"
    )
    run = knn("recommend", save(SHOP), "--ratings", save(log, "log.csv"), "--all-users")
    assert "4 purchases by 1 customer and 1 guest" in run.err
    assert (
        "left out 5 rows: 1 with no sku, 2 with an item not in the catalogue ('Z'), "
        "1 returned by an unknown buyer, 1 with no customer_id or order_id"
    ) in run.err
    assert [(row["for"], row["title"]) for row in run.rows if float(row["score"])] == [("7", "Kettle")]


def test_ids_and_users_keep_their_case(knn, save):
    log = save("user,item\nann,aB1\nann,x\nAnn,Ab1\nAnn,y\nbo,aB1\n")
    assert backed(knn("recommend", log, "--log", "aB1")) == ["x"]
    assert backed(knn("recommend", log, "--log", "--user", "BO")) == ["x"]
    assert set(knn("recommend", log, "--log", "--all-users").column("for")) == {"ann", "Ann", "bo"}


def test_a_log_may_name_items_by_title_in_another_case(knn, save):
    log = save("Customer,Product\nann,tent\nann,Tent\nann,STOVE\nbo,Tent\n", "log.csv")
    run = knn("recommend", save(SHOP), "--ratings", log, "--user", "bo")
    assert [(row["title"], row["why"]) for row in run.rows] == [("Stove", "you bought Tent")]


@pytest.mark.parametrize(
    "text",
    [
        "milk,bread\nbeer\nmilk,bread,jam\nbread,milk\n",
        "milk,bread,\nbeer,,\nmilk,bread,jam\nbread,milk,\n",
        'milk; bread\r\nbeer\r\n\r\n"milk"; bread; jam\r\nbread; milk\r\n',
        "order,items\n1,milk|bread\n2,beer\n3,milk|bread|jam\n4,bread|milk\n",
        "order,items\n1,\"['milk', 'bread']\"\n2,['beer']\n"
        "3,\"['milk', 'bread', 'jam']\"\n4,\"bread, milk\"\n",
    ],
)
def test_one_basket_on_each_line(knn, text):
    run = knn("recommend", "-", "--log", "milk", stdin=text)
    assert run.column("title") == ["bread", "jam"] and "8 purchases in 4 baskets" in run.err


def test_a_headerless_log_is_not_taken_for_baskets_nor_its_times_for_counts(knn, save):
    run = knn("recommend", save("1,1,978300760\n1,2,978302109\n2,1,978301968\n2,2,978300275\n"), "--log", "1")
    assert run.column("title") == ["2"] and "by 2 users (column1, column2)" in run.err


def test_options_name_the_columns_and_other_columns_can_filter(knn, save):
    log = save("wer,was,note,art,label\nu,A,5,x,Tent\nu,B,5,x,Stove\nu,C,5,y,Kettle\nu,D,1,y,Lamp\n")
    named = "--user-column wer --item-column was --rating-column note --title-column label"
    run = knn("recommend", log, "--log", "tent", *named.split(), "--where", "art=y", "--keep", "art")
    assert [(row["title"], row["id"], row["art"]) for row in run.rows] == [("Kettle", "C", "y")]


def test_an_item_takes_its_commonest_name_and_a_name_stands_in_for_a_code():
    rows = [("u", "A", "damaged"), ("v", "A", "Tent"), ("w", "A", "Tent "), ("u", None, "Gift wrap")]
    log = pd.DataFrame(rows, columns=["customer", "sku", "description"])
    assert recommend(log, "gift wrap", log=True).title.tolist() == ["Tent"]


def test_a_log_is_no_catalogue_but_a_catalogue_may_name_customers(knn, save):
    run = knn("recommend", save("order,sku\n1,A\n1,B\n2,A\n2,B\n"), "A")
    assert run.code == 1 and "Give --log" in run.err
    tickets = "customer,product,subject\nu,Tent,pole broke\nv,Tent,pole bent\nw,Tent,zip stuck\n"
    assert "Give --log" not in knn("recommend", save(tickets), "row:1").err


@pytest.mark.parametrize(
    ("text", "options", "told"),
    [
        ("who,sku\na,A\nb,B\n", "", "--user-column"),
        ("user,item\na,x1\nb,x2\n", "", "--id-column"),
        ("user,item,rating\na,A,good\nb,B,bad\n", "", "does not hold numbers"),
        ("user,item,when\na,A,soon\nb,B,later\n", "--time-column when", "neither dates nor numbers"),
        ("user,item\n,A\n,B\n", "", "2 with no user"),
    ],
)
def test_refusals(knn, save, text, options, told):
    run = knn("recommend", save(SHOP), "--ratings", save(text, "log.csv"), "--user", "a", *options.split())
    assert run.code == 1 and told in run.err


def test_the_retail_log_as_published(knn, shared):
    orders = shared / "online-retail" / "orders.csv.gz"
    run = knn("recommend", orders, "--log", "white hanging heart t-light holder")
    assert run.rows[0]["title"] == "RED HANGING HEART T-LIGHT HOLDER"
    rows = pd.read_csv(orders)
    returns = rows.Quantity < 0
    assert f"{(~returns).sum():,} purchases by {rows.CustomerID.nunique():,} customers" in run.err
    assert f"left out {(returns & rows.CustomerID.isna()).sum()} rows" in run.err
    ours, popular = knn("recommend", orders, "--log", "--evaluate", "-k", 20).numbers("ndcg")
    assert ours > 1.7 * popular
