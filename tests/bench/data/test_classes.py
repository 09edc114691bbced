import pytest

from bench.data.sources.classes import ClassPair, Hosts, choose_pair
from bench.errors import UserError


@pytest.mark.parametrize(
    "name",
    [
        *("Healthy", "healthy ", "HealthyLeaf", "Fresh_Leaf", "control", "normal", "disease-free", "No Disease"),
        *("Daun Sehat", "hojas sanas", "Folha Saudável", "SAĞLIKLI", "lá khỏe", "健康叶片", "정상", "healthy2023"),
    ],
)
def test_healthy_under_other_names(name):
    assert Hosts.find([name, "rust", "leaf spot"]) == Hosts((name,), {"leaf spot": name, "rust": name})


@pytest.mark.parametrize(
    "name", ["unhealthy", "Not Healthy", "non_healthy", "tidak sehat", "不健康", "abnormal", "leaf"]
)
def test_names_that_are_not_healthy(name):
    assert Hosts.find([name, "rust"]).healthy == ()


@pytest.mark.parametrize(
    ("hosts", "also_healthy"),
    [
        ({"Tomato leaf late blight": "Tomato leaf", "Corn rust leaf": None}, ["Peach leaf"]),
        ({"Bell_pepper leaf spot": "Bell_pepper leaf", "Soybean rust": "Soyabean leaf"}, []),
        ({"Corn___rust": None, "Pepper,_bell___Bacterial_spot": "Pepper,_bell___healthy"}, []),
        ({"Corn Common Rust": None, "Tomato Late Blight": "Tomato Healthy Leaf"}, []),
        ({"Maize streak": "Corn healthy", "Sweet potato scab": None}, ["Potato healthy"]),
        ({"Teff rust": "Teff leaf", "Enset wilt": None}, []),
        ({"Tomat Busuk": "Tomat Sehat", "Jagung Karat": None}, []),
        ({"番茄晚疫病": "番茄健康", "玉米锈病": None}, []),
        ({"teff/rust": "teff/healthy", "enset/wilt": None}, []),
        ({"Corn rust": None, "Tomato blight": None}, ["healthy"]),
        ({"Corn rust": None}, ["Tomato healthy"]),
        ({"cedar_apple_rust": "healthy", "scab": "healthy"}, []),
        ({"tobacco mosaic virus": "healthy", "tomato blight": "healthy"}, []),
        (dict.fromkeys(["Rice Hispa", "Brown Spot", "Leaf Blast"], "Healthy Rice Leaf"), []),
        (dict.fromkeys(["bean_rust", "angular_leaf_spot"], "healthy young"), []),
        ({"diseased/rust": "healthy", "B": "healthy"}, []),
        ({"B": "A"}, []),
        (dict.fromkeys(["Leaf Rust", "Wheat Loose Smut"], "Healthy Wheat"), []),
        (dict.fromkeys(["Soybean rust", "bean pod mottle"], "Healthy"), []),
        ({"cotton": None, "beans/rust": "beans/healthy"}, []),
        ({"Plant Health/rust": "Plant Health/healthy"}, []),
        ({"diseased/mango": "healthy/mango", "diseased/basil": None}, []),
        ({"Yellow leaf": None, "Yellow mosaic": None}, []),
    ],
)
def test_each_disease_goes_on_its_own_crop(hosts, also_healthy):
    healthy = sorted({*filter(None, hosts.values()), *also_healthy})
    assert Hosts.find([*hosts, *healthy]) == Hosts(tuple(healthy), hosts)


def test_the_user_names_healthy_classes_and_hosts():
    assert Hosts.find(["ok", "rust"], ["OK"]) == Hosts(("ok",), {"rust": "ok"})
    assert Hosts.find(["healthy", "ok", "rust"], ["ok"]) == Hosts(("healthy", "ok"), {"rust": "ok"})
    assert Hosts.find(["Corn rust", "Tomato ok", "Tomato spot"], ["tomato ok"]).diseases["Corn rust"] is None
    assert Hosts.find(["=1+1", "a=b"], ["a=b==1+1"]) == Hosts(("=1+1",), {"a=b": "=1+1"})
    assert Hosts.find(["fresh rot", "healthy"], ["fresh rot = healthy"]).diseases == {"fresh rot": "healthy"}
    assert choose_pair(["ok", "rust"], None, None, ["ok"]) == ClassPair("ok", "rust")
    with pytest.raises(UserError, match="both as a disease and as a healthy class"):
        Hosts.find(["a", "b"], ["a", "a=b"])
    with pytest.raises(UserError, match="Did you mean 'rust'"):
        Hosts.find(["ok", "rust"], ["rost=ok"])


def test_hosts_are_printed(capsys):
    Hosts.find(["Tomato leaf", "Tomato blight", "Corn rust"]).describe()
    Hosts.find(["x", "y"]).describe()
    out = capsys.readouterr().out
    assert "Tomato leaf hosts Tomato blight" in out
    assert "same crop was found for Corn rust" in out
    assert "no healthy class among x, y. Name one with --healthy" in out


@pytest.mark.parametrize(
    ("labels", "pair"),
    [
        (["Healthy", "rust", "angular"], ("Healthy", "angular")),
        (["Healthy", "Mosaic", "Spectoria_Brown_Spot"], ("Healthy", "Spectoria_Brown_Spot")),
        (
            ["Apple___scab", "Corn___healthy", "Soybean___healthy", "Soybean___rust"],
            ("Soybean___healthy", "Soybean___rust"),
        ),
        (["unhealthy", "healthy leaves"], ("healthy leaves", "unhealthy")),
        (["beans/healthy", "rice/tungro"], None),
        (["rust", "tungro"], None),
    ],
)
def test_the_class_pair(labels, pair):
    assert choose_pair(labels, None, None) == (pair and ClassPair(*pair))


def test_a_named_class_is_found_however_it_is_typed():
    assert choose_pair(["Healthy", "a", "bean_rust"], "healthy ", "Bean Rust") == ClassPair("Healthy", "bean_rust")
    with pytest.raises(UserError, match="Did you mean 'bean_rust'"):
        choose_pair(["Healthy", "bean_rust"], None, "bean_rost")
