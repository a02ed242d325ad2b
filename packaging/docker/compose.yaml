# A new WordPress behind the gateway. Put SITE=<its host name> and DB_PASSWORD=<any> in a file named .env, beside this one.
name: wpmcp

services:
  caddy:
    build: ../..
    restart: unless-stopped
    depends_on: [wordpress]
    ports: ["80:80", "443:443", "443:443/udp"]
    environment:
      SITE: ${SITE:?set SITE in .env}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - wordpress:/var/www/html:ro
      - caddy:/data

  wordpress:
    image: wordpress:fpm
    restart: unless-stopped
    depends_on: [database]
    environment:
      WORDPRESS_DB_HOST: database
      WORDPRESS_DB_NAME: wordpress
      WORDPRESS_DB_USER: wordpress
      WORDPRESS_DB_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD in .env}
    volumes:
      - wordpress:/var/www/html

  database:
    image: mariadb:lts
    restart: unless-stopped
    environment:
      MARIADB_DATABASE: wordpress
      MARIADB_USER: wordpress
      MARIADB_PASSWORD: ${DB_PASSWORD}
      MARIADB_RANDOM_ROOT_PASSWORD: "yes"
    volumes:
      - database:/var/lib/mysql

volumes:
  caddy:
  wordpress:
  database:
