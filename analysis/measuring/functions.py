"""The functions that SQL from the catalog may call: those that only compute a value from their arguments.

Nothing here reads a file, a table by name, a setting or the session, or calls a paid service. In the lists,
`a{b,c}` stands for `ab` and `ac`.
"""

import re
from functools import cache

_COMMON = """
    abs acos acosh asin asinh atan atan2 atanh cbrt ceil ceiling cos cosh cot degrees exp floor ln log log2
    log10 mod pi pow power radians round sign sin sinh sqrt tan tanh trunc width_bucket factorial
    coalesce greatest least if ifnull nullif nvl nvl2 decode exists array row struct map grouping grouping_id
    ascii bit_length btrim char char_length character_length chr concat concat_ws contains encode format
    initcap instr lcase left len length levenshtein lower lpad ltrim md5 normalize octet_length overlay
    position repeat replace reverse right rpad rtrim sha1 sha2 sha256 sha512 soundex split split_part
    starts_with ends_with strpos substr substring translate trim ucase unicode upper hex unhex
    {from,to}_{base64,hex,json} regexp_{count,extract,extract_all,instr,like,replace,substr}
    any_value approx_count_distinct approx_percentile array_agg avg bit_{and,or,xor,count} bool_{and,or} corr
    count count_if covar_{pop,samp} every kurtosis listagg max max_by median min min_by mode skewness
    percentile_{cont,disc} regr_{avgx,avgy,count,intercept,r2,slope,sxx,sxy,syy} stddev{,_pop,_samp}
    string_agg sum var_{pop,samp} variance
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    current_{date,time,timestamp} localtime localtimestamp now date time timestamp extract add_months
    date_{add,diff,part,sub,trunc} dateadd datediff last_day months_between next_day convert_timezone
    year quarter month week day hour minute second dayof{month,week,year} weekofyear
    to_{char,date,number,timestamp} cardinality flatten unnest
    array_{append,cat,concat,contains,distinct,except,intersect,length,max,min,position,prepend,remove}
    array_{reverse,slice,sort,to_string,union} map_{concat,entries,from_entries,keys,values}
    json_{array,array_length,exists,extract,extract_path,extract_path_text,keys,object,query,type,value}
    st_{area,asgeojson,astext,azimuth,boundary,buffer,centroid,contains,coveredby,covers,difference,dimension}
    st_{disjoint,distance,distancesphere,dwithin,envelope,equals,geogfromgeojson,geogfromtext,geogpoint}
    st_{geohash,geometrytype,geomfromgeojson,geomfromtext,intersection,intersects,isempty,isvalid,length}
    st_{makeline,makepoint,makepolygon,npoints,perimeter,point,setsrid,simplify,srid,touches,union,within,x,y}
"""
_POSTGRES = """
    age date_bin isfinite justify_{days,hours,interval} make_{date,interval,time,timestamp,timestamptz}
    timezone {statement,transaction}_timestamp div gcd lcm scale min_scale trim_scale erf erfc
    {acos,asin,atan,atan2,cos,cot,sin,tan}d num_{nonnulls,nulls} bool float4 float8 int2 int4 int8 text
    hashtext hashtextextended sha224 sha384 convert_{from,to} get_{bit,byte} quote_{ident,literal,nullable}
    regexp_{match,matches,split_to_array,split_to_table} string_to_{array,table} to_ascii unistr unaccent
    similarity generate_{series,subscripts} trim_array
    array_{dims,fill,lower,ndims,positions,replace,to_json,upper} row_to_json to_jsonb
    json{,b}_{agg,array_elements,array_elements_text,array_length,build_array,build_object,each,each_text}
    json{,b}_{extract_path,extract_path_text,object,object_agg,object_keys,strip_nulls,typeof}
    json{,b}_to_record{,set} jsonb_{contains,exists,exists_all,exists_any,insert,pretty,set}
    jsonb_path_{exists,match,query,query_array,query_first} json_{arrayagg,objectagg}
    {date,int4,int8,num,ts,tstz}range isempty {lower,upper}_{inc,inf} range_{agg,merge}
    host masklen network family to_ts{query,vector} {plain,phrase,websearch_}to_tsquery ts_rank
    uuid_generate_v{3,5} uuid_ns_{dns,oid,url}
"""
_BY_DIALECT = {
    "duckdb": """
        add subtract multiply divide fdiv fmod even gamma lgamma gcd lcm isfinite isinf isnan signbit xor
        round_even roundbankers bin hash md5_number{,_lower,_upper} base64 to_base typeof error try columns
        {approx,reservoir}_quantile approx_top_k arbitrary arg{,_}{max,min} arg_{max,min}_{null,nulls_last}
        count_star countif entropy favg fill first fsum geomean geometric_mean group_concat histogram
        kahan_sum kurtosis_pop last list mad mean product quantile{,_cont,_disc} rank_dense sem wavg
        weighted_avg age ago century date{part,sub,trunc} dayname days_in_month decade epoch{,_ms,_ns,_us} era
        isodow isoyear julian {micro,milli,nano}second millennium monthname weekday yearweek today
        make_{date,time,timestamp,timestamp_ms,timestamp_ns,timestamptz} strftime strptime try_strptime
        time_bucket timezone{,_hour,_minute} current_local{time,timestamp} get_current_{time,timestamp}
        transaction_timestamp to_{years,quarters,months,weeks,days,hours,minutes,seconds}
        to_{milli,micro}seconds {damerau_levenshtein,editdist3,hamming,jaccard,mismatches} ord printf
        jaro{,_winkler}_similarity {,not_}{,i}like_escape nfc_normalize strip_accents strlen prefix suffix
        {left,right,length,substring}_grapheme format_bytes parse_{dirname,dirpath,filename,path}
        regexp_{escape,full_match,matches,split_to_array,split_to_table} str{,ing}_split{,_regex}
        string_to_array url_{decode,encode} generate_{series,subscripts} range element_at
        aggregate apply filter reduce enum_{code,first,last,range} union_{extract,tag,value}
        {list,array}_{aggr,aggregate,append,apply,cat,concat,contains,cosine_distance,cosine_similarity}
        {list,array}_{distance,distinct,dot_product,extract,filter,grade_up,has,has_all,has_any,indexof}
        {list,array}_{inner_product,intersect,position,prepend,reduce,resize,reverse,reverse_sort,select}
        {list,array}_{slice,sort,transform,unique,value,where,zip} array_{pop,push}_{back,front} array_to_json
        list_{any_value,avg,bool_and,bool_or,count,element,first,histogram,last,max,median,min,mode,pack}
        list_{product,stddev_pop,stddev_samp,string_agg,sum,var_pop,var_samp}
        map_{contains,contains_entry,contains_value,extract,extract_value} row_to_json from_json_strict json
        struct_{concat,contains,extract,extract_at,insert,keys,pack,update,values}
        json_{contains,extract_string,group_array,group_object,group_structure,insert,merge_patch,pretty}
        json_{quote,remove,replace,set,strip_nulls,structure,transform,transform_strict,valid}
        variant_{extract,extract_string,keys,typeof} uuid_extract_{timestamp,version}
    """,
    "postgres": _POSTGRES,
    "redshift": """
        age getdate sysdate timezone date_{cmp,part_year} pgdate_part interval_cmp isnull charindex convert
        dexp dlog1 dlog10 crc32 checksum fnv_hash func_sha1 farmfingerprint64 murmur3_32_hash strtol textlen
        quote_{ident,literal} replicate difference ratio_to_report hll{,_cardinality,_combine,_create_sketch}
        json_{extract_array_element_text,parse,serialize,size,typeof} can_json_parse is_valid_json{,_array}
        is_{array,bigint,boolean,char,decimal,float,integer,object,scalar,smallint,varchar} object
        array_flatten get_array_length split_to_array subarray {from,to}_varbyte generate_series
    """,
    "snowflake": """
        iff div0 div0null equal_null nullifzero zeroifnull {greatest,least}_ignore_nulls square truncate
        bit{and,or,xor}{,_agg} bit{not,shiftleft,shiftright} bool{and,or,xor}{,_agg} boolnot getbit haversine
        hash hash_agg hll md5_{binary,hex,number_lower64,number_upper64} sha{1,2}_{binary,hex} typeof
        approx_top_k approximate_count_distinct array_{unique,union}_agg object_agg ratio_to_report skew
        conditional_{change,true}_event variance_{pop,samp} charindex collate editdistance insert space
        endswith startswith jarowinkler_similarity like ilike rlike regexp regexp_substr_all rtrimmed_length
        strtok{,_to_array} parse_{ip,json,url,xml} try_parse_json check_{json,xml} xmlget strip_null_value
        {base64,hex}_encode {,try_}{base64,hex}_decode_{binary,string} get get_{ignore_case,path}
        {,try_}to_{binary,boolean,date,decimal,double,geography,geometry,number,numeric,time}
        {,try_}to_timestamp{,_ltz,_ntz,_tz} to_{array,object,varchar,variant,xml}
        {as,is}_{array,binary,boolean,char,date,decimal,double,integer,number,object,real,time,varchar}
        {as,is}_timestamp_{ltz,ntz,tz} is_null_value filter reduce transform
        array_{compact,construct,construct_compact,flatten,generate_range,insert,intersection,remove_at,size}
        arrays_{overlap,to_object,zip} object_{construct,construct_keep_null,delete,insert,keys,pick}
        map_{cat,contains_key,delete,insert,pick,size} getdate sysdate systimestamp dayname monthname
        {date,time,timestamp,timestamp_ltz,timestamp_ntz,timestamp_tz}_from_parts {date,time}fromparts
        time{,stamp}{add,diff} time_slice previous_day dayofweekiso weekiso yearofweek{,iso} seq{1,2,4,8}
        sys_connect_by_path
    """,
    "bigquery": """
        div ieee_divide is_{inf,nan} safe_{add,divide,multiply,negate,subtract} range_bucket error typeof
        approx_{quantiles,top_count,top_sum} array_concat_agg countif logical_{and,or} array_{first,last}
        hll_count.{extract,init,merge,merge_partial} generate_{,date_,timestamp_}array
        {,safe_}{offset,ordinal}
        byte_length code_points_to_{bytes,string} to_code_points collate contains_substr edit_distance
        {from,to}_base32 normalize_and_casefold regexp_contains safe_convert_bytes_to_string farm_fingerprint
        datetime current_datetime {datetime,time,timestamp}_{add,diff,sub,trunc} date_from_unix_date
        {date,datetime,timestamp}_bucket {format,parse}_{date,datetime,time,timestamp} make_interval
        justify_{days,hours,interval} timestamp_{micros,millis,seconds} unix_{date,micros,millis,seconds}
        parse_{bignumeric,json,numeric} to_json_string {,lax_}{bool,float64,int64,string}
        json_{extract_array,extract_scalar,extract_string_array,query_array,remove,set,strip_nulls}
        json_value_array
        net.{host,public_suffix,reg_domain,ip_from_string,safe_ip_from_string,ip_to_string,ip_trunc}
        net.{ip_net_mask,ipv4_from_int64,ipv4_to_int64} {cosine,euclidean}_distance
    """,
    "databricks": """
        iff isnan isnull isnotnull nanvl nullifzero zeroifnull equal_null bround conv e expm1 hypot log1p pmod
        negative positive rint signum shift{left,right} bin crc32 hash sha xxhash64 typeof raise_error
        try_{add,avg,divide,element_at,mod,multiply,subtract,sum,to_date,to_number,to_timestamp,parse_json}
        any some first last mean std collect_{list,set} percentile{,_approx} approx_top_k
        bigint boolean decimal double float int smallint string tinyint base64 unbase64 charindex elt
        endswith startswith find_in_set format_{number,string} locate printf like ilike rlike regexp space
        substring_index {,try_}parse_url url_{decode,encode} to_varchar str_to_map get_json_object parse_json
        json_{object_keys,tuple} {,try_}variant_get curdate getdate date_{format,from_unix_date} dayname
        monthname weekday {from,to}_utc_timestamp from_unixtime {,to_}unix_timestamp to_timestamp_{ltz,ntz}
        make_{date,dt_interval,interval,timestamp,ym_interval} timediff timestamp{add,diff}
        timestamp_{micros,millis,seconds} unix_{date,micros,millis,seconds} aggregate filter forall reduce
        transform{,_keys,_values} zip_with array_{compact,insert,join,repeat,size} arrays_{overlap,zip} get
        element_at sequence size slice sort_array named_struct map_{contains_key,filter,from_arrays,zip_with}
        {explode,inline,posexplode}{,_outer} stack
    """,
    "trino": """
        e infinity nan is_{finite,infinite,nan} truncate {from,to}_base try typeof fail arbitrary checksum
        approx_{distinct,most_frequent} geometric_mean histogram {map,multimap}_agg map_union
        bitwise_{and,or,xor}{,_agg} bitwise_{not,left_shift,right_shift} codepoint crc32 xxhash64 murmur3
        {from,to}_{base32,base64url,big_endian_32,big_endian_64,utf8} {hamming,levenshtein}_distance
        format_{datetime,number} regexp_{position,split} split_to_{map,multimap} url_{decode,encode}
        url_extract_{fragment,host,parameter,path,port,protocol,query} {at,with}_timezone date_{format,parse}
        day_of_{month,week,year} dow doy week_of_year year_of_week yow millisecond last_day_of_month
        from_iso8601_{date,timestamp,timestamp_nanos} from_unixtime{,_nanos} parse_{datetime,duration}
        to_{iso8601,milliseconds,unixtime} timezone_{hour,minute} {all,any,none}_match filter reduce
        transform{,_keys,_values} zip zip_with array_{first,last,join} arrays_overlap element_at sequence
        slice trim_array map_{filter,zip_with} is_json_scalar
        json_{array_contains,array_get,extract_scalar,format,parse,size}
    """,
}
# What may stand in a FROM. A name can mean something else there: DuckDB's `histogram` reads a table by name.
_TABLE_FUNCTIONS = {
    "duckdb": "generate_series range unnest json_{each,tree}",
    "postgres": """
        generate_{series,subscripts} unnest regexp_{matches,split_to_table} string_to_table jsonb_path_query
        json{,b}_{array_elements,array_elements_text,each,each_text,object_keys,to_record,to_recordset}
    """,
    "redshift": "generate_series",
    "snowflake": "flatten generator {,strtok_}split_to_table",
    "bigquery": "unnest",
    "databricks": "{explode,inline,posexplode,variant_explode}{,_outer} json_tuple range stack",
    "trino": "unnest",
}
# By their keys in sqlglot: operators and syntax that it treats as functions, and its own names for others.
_PARSED = """
    and or xor case cast trycast jsoncast collate if list tomap varmap starmap convert decodecase
    regexp{like,ilike,fullmatch} array{containsall,containedby,overlaps} matchagainst strposition
    json{,b}extract{,scalar} jsonb{contains,containsalltopkeys,containsanytopkeys,containstopkey,deleteatpath}
    jsonb{exists,pathexists,objectagg} json{arrayagg,objectagg,format} parsejson variancepop approxdistinct
    currenttimestampltz {timestamp,datetime,time}trunc timetostr strto{date,time} tsordsto{date,timestamp}
    md5digest safefunc netfunc connectbyroot
"""


@cache
def allowed_functions(dialect: str) -> frozenset[str]:
    return _names(_COMMON + _BY_DIALECT[dialect])


@cache
def table_functions(dialect: str) -> frozenset[str]:
    return _names(_TABLE_FUNCTIONS[dialect])


@cache
def allowed_keys() -> frozenset[str]:
    """Returns the keys of the functions that sqlglot knows. Each is one class, whatever the dialect."""
    names = _names(" ".join([_COMMON, _PARSED, *_BY_DIALECT.values()]))
    return frozenset(name.replace("_", "") for name in names)


def _names(text: str) -> frozenset[str]:
    return frozenset(name for word in text.split() for name in _expanded(word))


def _expanded(word: str) -> list[str]:
    if not (group := re.search(r"\{(.*?)\}", word)):
        return [word]
    before, after = word[: group.start()], word[group.end() :]
    return [name for choice in group[1].split(",") for name in _expanded(before + choice + after)]
