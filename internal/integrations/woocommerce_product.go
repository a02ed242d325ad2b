package integrations

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	productsRoute  = "/wc/v3/products/"
	mostVariations = 1000
)

var (
	// WooCommerce works each of a group out from the others: a price that falls below the sale price ends the sale.
	productGroups = [][]string{
		{"regular_price", "sale_price", "date_on_sale_from", "date_on_sale_to"},
		{"manage_stock", "stock_quantity", "stock_status", "backorders"},
	}
	productArgs = []schema.Property{
		schema.String("sku", "").MaxLength(100), schema.String("regular_price", "").MaxLength(30), schema.String("sale_price", "").MaxLength(30),
		schema.String("date_on_sale_from", ""), schema.String("date_on_sale_to", ""),
		schema.Boolean("manage_stock", ""), schema.Integer("stock_quantity", ""),
		schema.Enum("stock_status", "", "instock", "outofstock", "onbackorder"), schema.Enum("backorders", "", "no", "notify", "yes"),
	}
	saleDate = schema.Object(schema.Date("date", ""))
	price    = regexp.MustCompile(`^(\d+(\.\d+)?)?$`)
)

var productField = pluginField{
	name: "product", plugin: "WooCommerce", namespace: "wc/v3", postType: "product", noText: true,
	hint: "WooCommerce shows these fields only to those who manage products. A person must add or remove variations.",
	input: schema.Object(append(slices.Clip(productArgs), schema.Identifier("type", ""), schema.Array("variations", "",
		schema.Object(append(slices.Clip(productArgs), schema.ID("id", "").Require(), schema.String("name", ""))...)).MaxItems(100))...),
	members: productMembers, get: getProduct, put: putProduct,
	linked: func(member string) (others []string) {
		owner, name := splitVariation(member)
		for _, group := range productGroups {
			for _, other := range group {
				if slices.Contains(group, name) {
					others = append(others, owner+other)
				}
			}
		}
		return others
	},
}

// productMembers names a variation's members as in "variations.12.sku".
func productMembers(value jsontext.Value) field.Map {
	members := schema.Members(value)
	for _, variation := range members.Objects("variations") {
		for name, value := range field.Pick(variation, tools.ArgNames(productArgs)) {
			members["variations."+variation.String("id")+"."+name] = value
		}
	}
	delete(members, "variations")
	return members
}

// splitVariation gives "variations.12." or "", and the rest.
func splitVariation(member string) (owner, name string) {
	at := strings.LastIndexByte(member, '.') + 1
	return member[:at], member[at:]
}

func productQuery(more string) url.Values {
	return url.Values{"context": {"edit"}, "_fields": {strings.Join(tools.ArgNames(productArgs), ",") + "," + more}}
}

func getProduct(ctx context.Context, c *tools.Call, p Post) (jsontext.Value, error) {
	if p.Listed {
		return p.Fields[listedProduct], nil
	}
	route := productsRoute + strconv.Itoa(p.ID)
	product, err := wordpress.Get[field.Map](ctx, c.WP, route, productQuery("type"))
	if err != nil {
		return nil, tools.UnlessRefused(err)
	}
	delete(product, "_links") // WooCommerce adds them whatever is asked for.
	var variations []jsontext.Value
	for page := 1; product.String("type") == "variable" && len(variations) < mostVariations; page++ {
		query := productQuery("id,name")
		maps.Copy(query, url.Values{"per_page": {"100"}, "page": {strconv.Itoa(page)}, "orderby": {"id"}, "order": {"asc"}})
		found, err := wordpress.List[field.Map](ctx, c.WP, route+"/variations", query)
		if err != nil {
			return nil, err
		}
		for _, variation := range found.Items {
			delete(variation, "_links")
			variations = append(variations, variation.JSON())
		}
		if product["variations"] = field.Encode(variations); page*100 >= found.Total {
			break
		}
	}
	return product.JSON(), nil
}

// listedProduct is where Prefetch leaves a product's values.
const listedProduct = "fields.product"

// Prefetch reads for a list of up to 100 posts, in one request, what the named fields keep outside them.
func Prefetch(ctx context.Context, c *tools.Call, posts []Post, paths []string) error {
	if len(posts) == 0 || !slices.Contains(paths, listedProduct) {
		return nil
	}
	if present, err := productField.present(ctx, c, posts[0].Type); !present {
		return err
	}
	byID := map[int]field.Map{}
	for _, p := range posts {
		byID[p.ID] = p.Fields
	}
	query := productQuery("id,type")
	maps.Copy(query, url.Values{"per_page": {"100"}, "include": {tools.JoinIDs(slices.Sorted(maps.Keys(byID)))}})
	products, err := wordpress.Get[[]field.Map](ctx, c.WP, strings.TrimSuffix(productsRoute, "/"), query)
	for _, product := range products {
		if fields := byID[product.Int("id")]; fields != nil {
			fields[listedProduct] = field.Pick(product, append(tools.ArgNames(productArgs), "type")).JSON()
		}
	}
	return tools.UnlessRefused(err)
}

func putProduct(_ context.Context, _ *tools.Call, w *Write, sent, held field.Map) error {
	if sent.Has("type") && (w.post.ID != 0 || sent.String("type") != "simple") {
		return fault.BadArgument("fields.product.type", "only a person can change it, in WooCommerce. A new product is simple.")
	}
	product, bodies := field.Merge(held, sent), map[string]field.Map{}
	for _, member := range slices.Sorted(maps.Keys(sent)) {
		owner, name := splitVariation(member)
		if why := productProblem(product, owner, name); why != "" && !w.exact {
			return fault.BadArgument("fields.product."+member, "%s", why)
		}
		if strings.HasPrefix(name, "date_") { // As a plain date argument, "" would count as left out, and could not clear it.
			date, err := saleDate.Check(field.Map{"date": sent[member]}.JSON())
			if err != nil {
				return fault.BadArgument("fields.product."+member, "%v", err)
			}
			sent[member] = field.Merge(field.Map{"date": jsontext.Value("null")}, date)["date"]
		}
		value := sent[member]
		if value.Kind() == 'n' {
			value = schema.Quote("")
		}
		if name != "stock_quantity" || value.Kind() != '"' { // No quantity follows from manage_stock.
			bodies[owner] = field.Merge(bodies[owner], field.Map{name: value})
		}
	}
	// A variation's route checks its arguments, and answers with a refusal's status. Its batch does neither.
	for _, owner := range slices.Sorted(maps.Keys(bodies)) {
		w.requests = append(w.requests, func(ctx context.Context, wp wordpress.Client, id int) error {
			route := strings.TrimSuffix(productsRoute+strconv.Itoa(id)+"/"+strings.ReplaceAll(owner, ".", "/"), "/")
			_, err := wordpress.Send[field.Map](ctx, wp, http.MethodPost, route, url.Values{"_fields": {"id"}}, bodies[owner])
			return err
		})
	}
	return nil
}

// productProblem catches the values that WooCommerce would drop or misread without a word.
func productProblem(product field.Map, owner, name string) string {
	isPrice, kind := strings.HasSuffix(name, "_price"), product.String("type")
	regular, _ := strconv.ParseFloat(product.String(owner+"regular_price"), 64)
	sale, noSale := strconv.ParseFloat(product.String(owner+"sale_price"), 64)
	switch {
	case owner != "" && kind != "variable":
		return "a new product has no variations. A person must add them."
	case isPrice && !price.MatchString(product.String(owner+name)):
		return `write a price as digits with a point, such as "1299.50", or as "" for none.`
	case isPrice && owner == "" && (kind == "variable" || kind == "grouped"):
		return "a " + kind + " product has no price of its own. Set those of its variations or its products."
	case isPrice && noSale == nil && sale >= regular:
		return `the sale price must be below the regular price. To end the sale, set sale_price to "".`
	case (name == "stock_quantity" || name == "backorders" && product.String(owner+name) != "no") && !product.Bool(owner+"manage_stock"):
		return "WooCommerce keeps it only with manage_stock: true."
	}
	return ""
}
